-- The tables and functions that a layout's `columns`, `where` and `watch` read.
--
-- following/expressions.sql has noted them by their full names, under the layout's key `compiled`:
--
--   columns    for each name, its `sql` and whether it `is_binary`
--   where      its SQL
--   inputs     the row's own columns that those read
--   functions  those that are not PostgreSQL's own
--   tables     for each name, the `columns` that are read. A watched one has the `select` that
--              gives keys, the columns that are `copied` for it, and the `key` if it was given one.
--              It `is_opaque` if any column may matter, and `is_exposed` if its rights don't count.
--
-- Nothing depends on them, so PostgreSQL lets the app alter and drop as it likes.

-- Whether a document takes more than its own row to make. A function may read anything.
create or replace function ragsql._is_related(layout jsonb) returns boolean
language sql immutable parallel safe
return layout ? 'watch' or layout @? '$.compiled.functions[*]';

create or replace function ragsql._read_tables(layout jsonb)
returns table (name text, relation regclass, columns name[], is_watched boolean, notes jsonb)
language plpgsql stable rows 3 set search_path from current
set plan_cache_mode = force_generic_plan as $$
begin
    return query
        select key, _table_named(key),
               array(select jsonb_array_elements_text(value -> 'columns')::name),
               value ? 'select', value
        from jsonb_each(layout #> '{compiled,tables}');
end $$;

-- Unlike to_regprocedure, this needs no right on a schema.
create or replace function ragsql._called_functions(layout jsonb)
returns table (name text, function regprocedure, owner regrole, version xid)
language plpgsql stable rows 1 set search_path from current
set plan_cache_mode = force_generic_plan as $$
begin
    return query
        select given, p.oid::regprocedure, proowner::regrole, p.xmin
        from jsonb_array_elements_text(layout #> '{compiled,functions}') as given
        left join pg_proc as p on proname = (parse_ident(given, false))[2]::name
            and (pg_identify_object(p.tableoid, p.oid, 0)).identity = given;
end $$;

-- The first argument of the triggers on a watched table.
create or replace function ragsql._watch_token(c ragsql._collections, name text) returns text
language sql immutable parallel safe
return md5((c.binding ->> 'token') || name);

-- The columns that are read, as they are now. One that is gone has no `type`. With a `source`, the
-- inputs are among them.
create or replace function ragsql._read_columns(layout jsonb, source regclass default null)
returns table (table_name text, name name, type regtype, labels name[], version xid)
language plpgsql stable rows 10 set search_path from current
set plan_cache_mode = force_generic_plan as $$
begin
    return query
        select t.name, wanted, atttypid::regtype, case when typtype <> 'b' or typelem <> 0 then array(
            select enumlabel from pg_enum
            where enumtypid in (atttypid, typelem, typbasetype) order by oid
        ) end, a.xmin
        from (select r.name, relation, unnest(columns) from _read_tables(layout) as r
              union all
              select source::text, source,
                     jsonb_array_elements_text(layout #> '{compiled,inputs}')::name
              where source is not null) as t(name, relation, wanted)
        left join lateral (
            select xmin, atttypid from pg_attribute
            where attrelid = relation and attname = wanted offset 0
        ) as a on true
        left join lateral (select * from pg_type where oid = atttypid offset 0) as y on true;
end $$;

-- What PostgreSQL says against the expressions, if anything. It only parses a query that nothing
-- reads, so this needs no right on the tables. It waits for no migration.
create or replace function ragsql._parse_fault(layout jsonb, source regclass, key text) returns text
language plpgsql stable set search_path from current set lock_timeout = '1ms' as $$
begin
    execute format('with unread as (select %s from %s as t) select', concat_ws(', ',
        layout #>> '{compiled,where}',
        (select string_agg(value ->> 'sql', ', ') from jsonb_each(layout #> '{compiled,columns}')),
        (select string_agg(format('(%s) in (select keys.* from %s as r, lateral %s as keys)',
                                  key, name, notes ->> 'select'), ', ')
         from _read_tables(layout) where is_watched)), _qualified(source));
    return null;
exception
    when insufficient_privilege or lock_not_available or deadlock_detected then return null;
    when others then return sqlerrm;
end $$;

-- Why a layout's expressions can't be run, if they can't. They are parsed only if the `shape` of
-- what they read is not the one that was `checked` last.
create or replace function ragsql._related_fault(
    c ragsql._collections, layout jsonb, source regclass, out fault text, out shape text
)
language plpgsql stable set search_path from current set plan_cache_mode = force_generic_plan as $$
declare
    gone text;
    key text;
begin
    select min(case
        when relation is null then format('its options read the table %s, which is gone', name)
        when is_watched and layout = c.follows and not exists (  -- A former one is always in doubt.
            select from pg_trigger
            where tgrelid = relation and tgfoid = to_regproc(_source_object(c, 'note'))
                and position(convert_to(_watch_token(c, name), 'utf8') in tgargs) = 1)
        then format('%s is not the table that it watched', name) end)
    into fault from _read_tables(layout);
    select min(format('its options read the column "%s", which %s has lost', name, table_name))
               filter (where type is null),
           string_agg(concat(name, type, labels), ' ')
    into gone, shape from _read_columns(layout, source);
    fault := coalesce(fault, gone);
    if fault is null and layout @? '$.compiled.functions[*]' then
        -- They run as ragsql's owner, which must not become some other role's tool.
        select min(case
            when function is null then format('its options call %s, which is gone', name)
            when not pg_has_role(f.owner, _owner(), 'usage')
                and not pg_has_role(f.owner,
                    (select relowner from pg_class where oid = source), 'usage')
            then format('its options call %s, which %s could change', name, f.owner) end),
            concat(shape, string_agg(version::text, ' '))
        into fault, shape from _called_functions(layout) as f;
    end if;
    select string_agg(format('t.%I', attname), ', ' order by place) into key
    from pg_constraint, unnest(conkey) with ordinality as k(number, place), lateral (
        select attname from pg_attribute where attrelid = source and attnum = number offset 0) as a
    where conrelid = source and contype = 'p';
    shape := md5(concat(layout -> 'compiled', key, shape));
    if fault is null and key is not null and shape is distinct from c.binding ->> 'checked' then
        fault := 'its options no longer suit the tables: ' || _parse_fault(layout, source, key);
    end if;
end $$;

-- A digest of all that can change a related text behind the triggers.
create or replace function ragsql._related_stamp(layout jsonb, note regproc, missed bigint)
returns text
language plpgsql stable set search_path from current set plan_cache_mode = force_generic_plan as $$
begin
    return md5(concat(missed, array(
        select (pg_relation_filenode(tgrelid), t.xmin, (
            select count(*) from pg_inherits where inhparent = tgrelid))
        from pg_depend, lateral (select xmin, tgrelid from pg_trigger where oid = objid offset 0) as t
        where (classid, refclassid, refobjid) = ('pg_trigger'::regclass, 'pg_proc'::regclass, note)
        order by objid
    ), array(select (labels, version) from _read_columns(layout)), case
        when layout @? '$.compiled.functions[*]'
        then array(select version from _called_functions(layout)) end));
end $$;

-- Whether no policy hides a row of the table from the role, or with 0 from any role.
create or replace function ragsql._passes_policies(relation regclass, role oid default null)
returns boolean
language plpgsql stable set search_path from current as $$
begin
    if not (case when role is null then row_security_active(relation)
                 else (select relrowsecurity from pg_class where oid = relation) end) then
        return true;
    end if;
    return coalesce((
        select bool_or(pg_get_expr(polqual, polrelid) = 'true' and applies)
            and bool_and(polpermissive or role is null and not applies)
        from pg_policy, lateral (
            select bool_or(named = 0 or role is null and pg_has_role(named, 'usage')) as applies
            from unnest(polroles) as named) as a
        where polrelid = relation and polcmd in ('r', '*')), false);
end $$;

create or replace function ragsql._may_select(role name, relation regclass, columns name[])
returns boolean
language plpgsql stable set search_path from current set plan_cache_mode = force_generic_plan as $$
begin
    return (
        select has_schema_privilege(role, relnamespace, 'usage') and (
            has_table_privilege(role, oid, 'select') or columns <> '{}' and not exists (
                select from pg_attribute
                where attrelid = relation and attname = any(columns)
                    and not has_column_privilege(role, relation, attnum, 'select')))
        from pg_class where oid = relation);
end $$;

-- A watched table of which the role may not read all that the documents show, if there is one.
create or replace function ragsql._withheld_table(layout jsonb) returns text
language plpgsql stable set search_path from current set plan_cache_mode = force_generic_plan as $$
begin
    return (
        select min(name) from _read_tables(layout)
        where is_watched and relation is not null and not (notes -> 'is_exposed')::boolean and not (
            _may_select(current_user, relation, columns) and _passes_policies(relation)));
end $$;

-- Locks several tables without a deadlock: it lets go of all if one is not free within a moment,
-- and next waits for that one first.
create or replace function ragsql._lock_tables(tables regclass[], mode text) returns void
language plpgsql set search_path from current set lock_timeout = '5s' as $$
declare
    deadline constant timestamptz := clock_timestamp() + '5s';
    wanted regclass;
begin
    loop
        begin
            foreach wanted in array tables loop
                execute format('lock table %s in %s mode', wanted, mode);
                set local lock_timeout = '20ms';
            end loop;
            return;
        exception when lock_not_available then
            if clock_timestamp() > deadline then
                raise;
            end if;
            tables := wanted || array_remove(tables, wanted);
        end;
    end loop;
end $$;

-- The tables that have a collection's triggers, and not as the partitions of another.
create or replace function ragsql._triggered_tables(c ragsql._collections) returns regclass[]
language plpgsql stable set search_path from current as $$
begin
    return array(select distinct tgrelid::regclass from pg_trigger
                 where tgfoid = to_regproc(_source_object(c, 'note')) and tgparentid = 0);
end $$;

-- Takes the triggers off all tables.
create or replace function ragsql._drop_triggers(c ragsql._collections) returns void
language plpgsql set search_path from current set client_min_messages = warning as $$
declare
    tables constant regclass[] := _triggered_tables(c);
begin
    perform _lock_tables(tables, 'access exclusive') where cardinality(tables) > 1 and not exists (
        select from unnest(tables) as t where not has_table_privilege(t, 'update'));
    execute format('drop function if exists %s cascade', _source_object(c, 'note'));
end $$;

-- Drops what following/computed.sql has made for a collection.
create or replace function ragsql._drop_computing(c ragsql._collections) returns void
language plpgsql set search_path from current set client_min_messages = warning as $$
begin
    perform _drop_triggers(c);
    execute format('drop function if exists %s cascade', (
        select string_agg(_source_object(c, kind), ', ')
        from unnest('{composed,matches,doubt,is_current}'::text[]) as kind));
end $$;
