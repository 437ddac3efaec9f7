-- Reading the SQL in the options `columns`, `where` and `watch`, and checking the tables in it.

create or replace function ragsql._check_source(source regclass) returns void
language plpgsql stable set search_path from current as $$
declare
    r constant pg_class := (select t from pg_class as t where oid = source);
begin
    perform
        _require(r.relkind in ('r', 'p') and r.relpersistence <> 't',
                 format('%s is not a lasting table', coalesce(source::text, 'null')),
                 'Name a table, not a view or a temporary one.'),
        _require(r.relkind = 'p' or not exists (select from pg_inherits where inhparent = source),
                 format('other tables inherit from %s, so its key need not be unique', source),
                 'Follow each of those tables.');
    -- The triggers run as ragsql's owner, and so would the table's own code that they call.
    if not pg_has_role(r.relowner, 'usage') then
        raise exception 'role "%" does not own %', current_user, source
            using errcode = 'insufficient_privilege',
                  hint = format('As an administrator, run: GRANT %s TO %I',
                                r.relowner::regrole, current_user);
    end if;
end $$;

create or replace function ragsql._find_table(name text, path text) returns regclass
language plpgsql set search_path from current as $$
begin
    perform set_config('search_path', path, true);
    return name::pg_catalog.regclass;
exception when undefined_table then
    raise exception '%', sqlerrm using errcode = sqlstate,
        hint = 'Give the table''s name as the database has it, and not that of a model.';
end $$;

-- A table is not to be watched by another column than the foreign key that the options `read`.
create or replace function ragsql._check_key(
    watched regclass, key text, read jsonb, source regclass
) returns void
language plpgsql stable set search_path from current as $$
begin
    perform _require(
        bool_or(attname = key and is_to_key) or count(*) = 0,
        format('%s is watched by "%s", which does not refer to the key of %s',
               watched, key, source),
        format('Watch it by %s. If "%s" is meant, write: select r.%I', coalesce(
            min(format('"%s"', attname)) filter (where is_to_key), 'a select over its row r'
        ), key, key))
    from pg_constraint as link
    join pg_attribute on attrelid = watched and array[attnum] = conkey, lateral (
        select link.confkey = conkey from pg_constraint where conrelid = source and contype = 'p'
    ) as p(is_to_key)
    where conrelid = watched and confrelid = source and (read ? attname or attname = key);
end $$;

-- Has PostgreSQL read an expression over a `row` of a table, by its author's search `path`. That
-- gives the same `sql` with every name in full, its type, and the columns and functions that it
-- uses. The view that this takes is gone at once, as it would stand in the way of migrations.
create or replace function ragsql._compile(
    what text, expression text, relation regclass, "row" text, path text,
    out sql text, out type regtype, out tables jsonb, out functions regprocedure[],
    out is_opaque boolean,  -- It may read other columns than those listed.
    out reads_other_rows boolean
)
language plpgsql set search_path from current set datestyle = 'ISO, MDY'
set intervalstyle = 'iso_8601'
set extra_float_digits = 1 set standard_conforming_strings = on
set quote_all_identifiers = off as $$
declare
    own_path constant text := current_setting('search_path');
    draft constant text := 'ragsql._draft_' || pg_backend_pid();
    -- A condition admits no aggregate and no set. With a second relation, each column is qualified.
    creation constant text := format(
        E'create view %1$s as select (%2$s\n) as "ragsql.value" from %3$s as %4$I, '
        '(select) as "ragsql.other" where (%2$s\n) is null',
        draft, expression, _qualified(relation), "row");
    rule oid;
    tree text;
    hint text;
begin
    begin
        perform set_config('search_path', path, true);
        execute creation;
    exception when syntax_error_or_access_rule_violation or data_exception
        or feature_not_supported then
        get stacked diagnostics hint = pg_exception_hint;
        raise exception '%: %', what, sqlerrm using errcode = sqlstate, hint = coalesce(
            nullif(hint, ''),
            pg_catalog.format('Write SQL in which %s is a row of %s.', "row", relation));
    end;
    perform pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
    sql := '(' || substr(split_part(pg_get_viewdef(draft::regclass),
        ' AS "ragsql.value"', 1), 9) || ')';
    perform set_config('search_path', own_path, true);

    select oid, ev_action into rule, tree from pg_rewrite where ev_class = draft::regclass;
    select coalesce(nullif(typbasetype, 0), atttypid) into type
    from pg_attribute join pg_type on oid = atttypid where attrelid = draft::regclass;
    select jsonb_object_agg(_qualified(id), names) into tables
    from (select refobjid, array_remove(array_agg(attname), null)
          from pg_depend left join pg_attribute on (attrelid, attnum) = (refobjid, refobjsubid)
          where (classid, objid, refclassid) = ('pg_rewrite'::regclass, rule, 'pg_class'::regclass)
              and refobjid <> draft::regclass
          group by refobjid) as read(id, names);
    select coalesce(array_agg(p.oid), '{}'),
           tree ~ ':varattno 0 ' or bool_or(provolatile <> 'i') is true
    into functions, is_opaque
    from pg_depend join pg_proc as p on p.oid = refobjid
    where (classid, objid, refclassid) = ('pg_rewrite'::regclass, rule, 'pg_proc'::regclass);
    reads_other_rows := regexp_count(tree, format(':rtekind 0 :relid %s ', relation::oid)) > 1;
    execute 'drop view ' || draft;

    perform
        _require(sql !~ format('\m%s\.\*', "row"), format('%s reads the whole row %s', what, "row"),
                 'Name the columns that it needs.'),
        _require(tree !~ 'SQLVALUEFUNCTION' and not exists (
            select from regexp_matches(tree, ':funcid (\d+)', 'g') as called(id)
            join pg_proc on oid = id[1]::oid
            where pronamespace = 'pg_catalog'::regnamespace and (provolatile = 'v' or proname ~ (
                '^(now|(transaction|statement)_timestamp|current_(setting|user)|session_user)$'
            ) or proname = 'age' and pronargs = 1)
        ), format('%s depends on the time, the session or chance, which no write reports', what),
            'Put the column in the metadata, and filter by it when you search.');
end $$;

-- Adds columns to those that are noted for each table.
create or replace function ragsql._with_columns(tables jsonb, read jsonb) returns jsonb
language sql immutable parallel safe
return tables || (
    select
        jsonb_object_agg(key, coalesce(tables -> key, '{}') || jsonb_build_object('columns', array(
            select distinct
                jsonb_array_elements_text(
                    coalesce(tables #> array[key, 'columns'], '[]') || value
                )
                collate "C"
            order by 1
        )))
    from jsonb_each(read)
);

-- What source/related.sql says of a layout's `compiled`.
create or replace function ragsql._compile_layout(layout jsonb, source regclass, path text)
returns jsonb
language plpgsql set search_path from current as $$
declare
    own constant text := _qualified(source);
    exposed regclass[] := array(
        select _find_table(jsonb_array_elements_text(layout -> 'expose'), path));
    compiled jsonb := '{"columns": {}}';
    tables jsonb := '{}';
    functions regprocedure[] := '{}';
    unwatched text[] := '{}';
    is_opaque boolean := false;
    given record;
    e record;
    watched regclass;
    key text;
begin
    for given in
        select each.key as name, value, format('the column "%s"', each.key) as what
        from jsonb_each_text(layout -> 'columns') as each
        union all select null, layout ->> 'where', 'the option where' where layout ? 'where'
    loop
        e := _compile(given.what, rtrim(given.value, E'; \n'), source, 't', path);
        if given.name is null then
            perform _require(e.type = 'boolean'::regtype, 'the option where is not a condition',
                             'Write it as in {"where": "not t.is_draft"}.');
            compiled['where'] := to_jsonb(e.sql);
        else
            perform _require(octet_length(given.name) between 1 and 63,
                             given.what || ' has a bad name',
                             'Use 1 to 63 bytes.');
            compiled['columns'][given.name] := jsonb_build_object(
                'sql', e.sql, 'is_binary', e.type = 'bytea'::regtype);
        end if;
        tables := _with_columns(tables, e.tables);
        functions := functions || e.functions;
        is_opaque := is_opaque or e.is_opaque;
        unwatched := unwatched || array(
            select name from jsonb_object_keys(e.tables) as name
            where name <> own or e.reads_other_rows);
    end loop;
    compiled['inputs'] := coalesce(tables #> array[own, 'columns'], '[]');
    if own <> all(unwatched) then
        tables := tables - own;
    end if;

    for given in select each.key as name, value from jsonb_each_text(layout -> 'watch') as each loop
        watched := _find_table(given.name, path);
        perform _check_source(watched),
            _require(not tables -> _qualified(watched) ? 'select' or not tables ? _qualified(watched),
                     format('%s is watched twice', watched), 'Join the two selects by UNION.');
        key := case when given.value !~* '^[\s(]*(select|with|values|table)\M.*\S'
            then given.value end;
        if key is not null and not exists (
            select from pg_attribute where attrelid = watched and attname = key
        ) then
            raise exception '% has no column "%"', watched, key using errcode = 'undefined_column',
                hint = 'Name its column that holds the key, or write a select over its row r.';
        end if;
        perform _check_key(watched, key, tables #> array[_qualified(watched), 'columns'], source)
        where key is not null and watched <> source;
        e := _compile(format('the watch on %s', watched), format(E'exists (%s\n)', case
            when key is null then rtrim(given.value, E'; \n') else format('select r.%I', key) end
        ), watched, 'r', path);
        tables := _with_columns(tables, e.tables);
        tables[_qualified(watched)] := tables -> _qualified(watched) || jsonb_build_object(
            'select', substring(e.sql from '^\(\(EXISTS (.*)\)\)$'), 'key', key,
            'copied', e.tables -> _qualified(watched), 'is_opaque', is_opaque or e.is_opaque,
            'is_exposed', watched = any(exposed));
        functions := functions || e.functions;
        unwatched := array_remove(unwatched, _qualified(watched));
        exposed := array_remove(exposed, watched);
    end loop;

    perform _require(_table_named(name) is not null, format('%s is not a table', name),
                     'Write the options on the tables themselves, since only those can be watched.')
    from jsonb_object_keys(tables) as name;
    perform
        _require(unwatched = '{}', format('the options read %s, which is not watched', unwatched[1]),
                 format('Add it to the option watch, with its column that holds the key of %s, or a '
                        'select over its row r that gives such keys.', source)),
        _require(exposed = '{}', format('%s is exposed, but not watched', exposed[1]),
                 'Name only watched tables in the option expose.');
    return compiled || jsonb_build_object('tables', tables, 'functions', array(
        select distinct (pg_identify_object('pg_proc'::regclass, id, 0)).identity
        from unnest(functions) as id order by 1));
end $$;

-- Whoever sees a row sees its whole document, which so must not undo a related table's rights.
create or replace function ragsql._check_related(layout jsonb, source regclass) returns void
language plpgsql stable set search_path from current as $$
declare
    t record;
    stricter text;
begin
    for t in
        select * from _read_tables(layout)
        union all select source::text, source, _labels_of(layout)::name[], false, null
    loop
        if _is_related(layout)
            and not _may_select(pg_get_userbyid(_owner()), t.relation, t.columns) then
            raise exception 'role %, which owns ragsql, may not read %', _owner(), t.name
                using errcode = 'insufficient_privilege',
                      hint = format('Run: GRANT SELECT ON %s TO %s', t.name, _owner());
        end if;
        continue when not t.is_watched or (t.notes -> 'is_exposed')::boolean;
        select format('role "%s" may read %s, but not %s', role, source, t.name) into stricter
        from (select relacl from pg_class where oid = source
              union all select attacl from pg_attribute where attrelid = source) as rights(acl),
             aclexplode(acl), coalesce(pg_get_userbyid(nullif(grantee, 0)), 'public') as role
        where privilege_type = 'SELECT' and not _may_select(role, t.relation, t.columns) limit 1;
        if not _passes_policies(t.relation, 0) then
            stricter := format('row-level security hides rows of %s', t.name);
        end if;
        if stricter is not null then
            raise exception '%, whose text the documents would show', stricter
                using errcode = 'insufficient_privilege', hint = format(
                    'If all who see a row of %s may see that text, add the option "expose": [%s].',
                    source, to_json(t.name));
        end if;
        if not exists (
            select from pg_index join pg_attribute on (attrelid, attnum) = (indrelid, indkey[0])
            where indrelid = t.relation and attname = t.notes ->> 'key'
        ) and t.notes ->> 'key' is not null then
            raise warning 'without an index, each write reads all of %', t.name
                using hint = format('Run: CREATE INDEX ON %s (%I)', t.name, t.notes ->> 'key');
        end if;
    end loop;
end $$;
