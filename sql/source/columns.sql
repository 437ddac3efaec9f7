-- The table that a collection follows, its source, and the columns that it takes from there.
--
-- Only the triggers depend on the source, and nothing on its columns, so PostgreSQL lets the app
-- alter and drop as it likes. The collection's `binding` remembers the columns by number and name.

-- The name of something that is made for each followed collection.
create or replace function ragsql._source_object(c ragsql._collections, kind text) returns text
language sql immutable parallel safe
return 'ragsql._' || kind || '_' || c.id::text;

-- A dump of a table brings its triggers to another database, where the function that they call is
-- some other collection's. So a collection's own triggers have its token as their first argument.
create or replace function ragsql._has_token(c ragsql._collections, arguments bytea) returns boolean
language sql stable
return position(convert_to(c.binding ->> 'token', 'utf8') in arguments) = 1;

create or replace function ragsql._source_triggers(c ragsql._collections) returns setof oid
language sql stable rows 5 as $$
    select objid from pg_depend
    where (classid, refclassid) = ('pg_trigger'::regclass, 'pg_proc'::regclass)
        and refobjid = to_regproc(ragsql._source_object(c, 'note'))
        and ragsql._has_token(c, (select tgargs from pg_trigger where oid = objid))
$$;

-- The table that has the triggers, and of two the one that had them before. If none has, the
-- collection is closed.
create or replace function ragsql._source(c ragsql._collections) returns regclass
language plpgsql stable set search_path from current set plan_cache_mode = force_generic_plan as $$
declare
    source regclass;
begin
    select tgrelid into source from pg_trigger
    where tgrelid = (c.binding #>> '{oids,1}')::oid and tgparentid = 0 and _has_token(c, tgargs)
        and tgfoid = to_regproc(_source_object(c, 'note')) limit 1;
    if not found then
        select min(tgrelid) into source
        from _source_triggers(c) as id,
             lateral (select * from pg_trigger where oid = id offset 0) as t
        where tgparentid = 0;
    end if;
    return source;
end $$;

create or replace function ragsql._qualified(source regclass) returns text
language sql stable
return (pg_identify_object('pg_class'::regclass, source, 0)).identity;

-- The table that now has the name by which the source was followed.
create or replace function ragsql._namesake(c ragsql._collections) returns regclass
language plpgsql stable set search_path from current as $$
declare
    name constant name[] := parse_ident(c.binding ->> 'table');
begin
    return (select r.oid from pg_class as r join pg_namespace as n on n.oid = relnamespace
            where nspname = name[1] and relname = name[2] and relkind in ('r', 'p'));
end $$;

-- A restore renumbers tables and their columns. While these stay the same, there has been none.
create or replace function ragsql._oids(c ragsql._collections, source regclass) returns jsonb
language sql stable
return jsonb_build_array(c.documents::regclass::oid, source::oid);

-- The key's columns, and the followed ones, each with the `label` that it was followed by. One is
-- found by the name that was `given`, so that a new column can take its place. Else it is found by
-- its number, which outlives a rename, or by its last name. If it is gone, it has none.
create or replace function ragsql._source_columns(c ragsql._collections)
returns table (
    source regclass, label text, key_place bigint, name text, number smallint, type regtype,
    collated regcollation, version xid
)
language plpgsql stable set search_path from current set plan_cache_mode = force_generic_plan as $$
declare
    followed constant regclass := _source(c);
    has_numbers constant boolean := c.binding -> 'oids' = _oids(c, followed);
begin
    return query
        select followed, w.label, w.place, a.attname::text collate "default", a.attnum,
               a.atttypid::regtype, nullif(a.attcollation, 0)::regcollation, a.xmin
        from (
            select key, null, value ->> 'given', value ->> 'name',
                   case when has_numbers then value ->> 'number' end::int
            from jsonb_each(c.binding -> 'columns')
            union all
            select null, place, null, null, attnum
            from pg_constraint, unnest(conkey) with ordinality as k(attnum, place)
            where conrelid = followed and contype = 'p'
        ) as w(label, place, given, name, number)
        left join lateral (
            select xmin, * from pg_attribute
            where attrelid = followed and attnum > 0 and not attisdropped
                and (attnum = w.number or attname = w.name or attname = w.given)
            order by attname = w.given desc, attnum = w.number desc limit 1
        ) as a on true
        where followed is not null;
end $$;

-- The column that holds a row's tenant, as it is called now. All is null if there is none.
create or replace function ragsql._tenant_column(
    c ragsql._collections, out name text, out type regtype, out collated regcollation
)
language plpgsql stable set search_path from current as $$
begin
    select f.name, f.type, f.collated into name, type, collated
    from _source_columns(c) as f where label = c.follows ->> 'tenant';
end $$;

-- The labels in a layout, which is what ragsql.follow_table was given.
create or replace function ragsql._labels_of(layout jsonb) returns text[]
language sql immutable parallel safe
return array(
    select jsonb_path_query(layout, 'lax $.*[*] ? (@ != null)') #>> '{}'
);

-- The command that follows a table with those of the collection's columns that it has.
create or replace function ragsql._follow_command(c ragsql._collections, target regclass)
returns text
language plpgsql stable set search_path from current as $$
declare
    table_name constant text := coalesce(target::text, c.binding ->> 'table', 'TABLE');
    content text[];
    title text;
    metadata text[];
    tenant text;
begin
    select coalesce(array_agg(name order by place) filter (where part = 'content'), '{COLUMNS}'),
           min(name) filter (where part = 'title'),
           array_agg(name order by place) filter (where part = 'metadata'),
           min(name) filter (where part = 'tenant')
    into content, title, metadata, tenant
    from jsonb_each(c.follows) as layout(part, labels),
         unnest(_labels_of(jsonb_build_object(part, labels))) with ordinality as l(label, place),
         lateral (
            select name from unnest(array[
                c.binding #>> array['columns', label, 'given'],
                (select s.name from _source_columns(c) as s where s.label = l.label),
                c.binding #>> array['columns', label, 'name']]) as name
            where name is not null and (target is null or name in (
                select attname from pg_attribute where attrelid = target))
            limit 1) as present;
    if exists (select from unnest(content || metadata) as name where name ~ ',|^\s|\s$') then
        return format('SELECT ragsql.%I(%L, %L, %L, %L, %L, %L)',  -- No flag can name it.
                      'follow_table', table_name, c.name, content, title, metadata,
                      jsonb_strip_nulls(jsonb_build_object('tenant', tenant)));
    end if;
    return concat_ws(' ', 'ragsql follow', _shell_word(table_name), '-c', _shell_word(c.name),
                     '--content', _shell_word(array_to_string(content, ',')),
                     '--title ' || _shell_word(title),
                     '--meta ' || _shell_word(array_to_string(metadata, ',')),
                     '--tenant ' || _shell_word(tenant));
end $$;

-- All that a search asks of the source, in one look.
create or replace function ragsql._source_facts(
    c ragsql._collections,
    out source regclass,
    out may_read boolean,
    out has_key boolean,
    out fault text,  -- Why no row can be read as a document.
    out fix text,
    out reading text,  -- Stays the same as long as a row gives the same document.
    out versions text  -- Changes whenever one of the columns is altered in any way.
)
language plpgsql stable set search_path from current set plan_cache_mode = force_generic_plan as $$
declare
    labels constant text[] := _labels_of(c.follows);
    gone text;
    successor regclass;
begin
    select min(f.source), bool_and(has_column_privilege(f.source, number, 'select')),
           min(label) filter (where name is null and label = any(labels)), count(key_place) > 0,
           md5(c.follows::text || string_agg(concat(label, key_place, ' ', number, ' ', type), ','
               order by label, key_place) filter (where label is null or label = any(labels))),
           string_agg(version::text, ' ' order by label, key_place)
               filter (where label is null or label = any(labels))
    into source, may_read, gone, has_key, reading, versions
    from _source_columns(c) as f;
    may_read := may_read and (
        select has_schema_privilege(relnamespace, 'usage') from pg_class where oid = source);
    if _qualified(source) <> c.binding ->> 'table' then
        successor := _namesake(c);
    end if;
    if successor is not null then
        fault := format('the table that it follows is now called %s, and %s is another',
                        source, successor);
        fix := format('To keep to the old one, follow %s. To follow the new one, run: %s',
                      source, _follow_command(c, successor));
    elsif gone is not null then
        fault := format('%s has lost its column "%s"', source, gone);
        fix := 'Follow it again with the columns that it has: ' || _follow_command(c, source);
    elsif source is not null and not has_key then
        fault := format('%s has no primary key', source);
        fix := format('Give it one: ALTER TABLE %s ADD PRIMARY KEY (…)', source);
    end if;
end $$;

-- Whether upkeep can trust that a row which it does not find is gone.
create or replace function ragsql._sees_every_row(c ragsql._collections) returns boolean
language plpgsql stable set search_path from current as $$
declare
    f constant record := _source_facts(c);
begin
    return coalesce(f.may_read and f.has_key and (not row_security_active(f.source) or (
        select bool_or(pg_get_expr(polqual, polrelid) = 'true') and bool_and(polpermissive)
        from pg_policy
        where polrelid = f.source and polcmd in ('r', '*') and exists (
            select from unnest(polroles) as role where role = 0 or pg_has_role(role, 'usage'))
    )), false);
end $$;
