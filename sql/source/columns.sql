-- The table that a collection follows, its source, and the columns that it takes from there.
--
-- Only the triggers depend on the source, and nothing on its columns, so PostgreSQL lets the app
-- alter and drop as it likes. The collection's `binding` remembers the columns by number and name.

-- The name of something that is made for each followed collection.
create or replace function ragsql._source_object(c ragsql._collections, kind text) returns text
language sql immutable parallel safe
return 'ragsql._' || kind || '_' || c.id::text;

create or replace function ragsql._source_triggers(c ragsql._collections) returns setof oid
language sql stable rows 5 as $$
    select objid from pg_depend
    where (classid, refclassid) = ('pg_trigger'::regclass, 'pg_proc'::regclass)
        and refobjid = to_regproc(ragsql._source_object(c, 'note'))
$$;

-- The table that has the triggers. If none has, the collection is closed.
create or replace function ragsql._source(c ragsql._collections) returns regclass
language plpgsql stable set search_path from current set plan_cache_mode = force_generic_plan as $$
begin
    return (select tgrelid from _source_triggers(c) as id,
                   lateral (select * from pg_trigger where oid = id offset 0) as t
            where tgparentid = 0 limit 1);
end $$;

-- A restore renumbers tables and their columns. While these stay the same, there has been none.
create or replace function ragsql._oids(c ragsql._collections, source regclass) returns jsonb
language sql stable
return jsonb_build_array(c.documents::regclass::oid, source::oid);

-- The key's columns, and the followed ones, each with the `label` that it was followed by. One is
-- found by its number, which outlives a rename, or else by its last name. If it is gone, it has
-- none.
create or replace function ragsql._source_columns(c ragsql._collections)
returns table (
    source regclass, label text, key_place bigint, name text, number smallint, type regtype,
    collated regcollation
)
language plpgsql stable set search_path from current set plan_cache_mode = force_generic_plan as $$
declare
    followed constant regclass := _source(c);
    has_numbers constant boolean := c.binding -> 'oids' = _oids(c, followed);
begin
    return query
        select followed, w.label, w.place, a.attname::text collate "default", a.attnum,
               a.atttypid::regtype, nullif(a.attcollation, 0)::regcollation
        from (
            select key, null, value ->> 'name', case when has_numbers then value ->> 'number' end::int
            from jsonb_each(c.binding -> 'columns')
            union all
            select null, place, null, attnum
            from pg_constraint, unnest(conkey) with ordinality as k(attnum, place)
            where conrelid = followed and contype = 'p'
        ) as w(label, place, name, number)
        left join lateral (
            select * from pg_attribute
            where attrelid = followed and attnum > 0 and not attisdropped
                and (attnum = w.number or attname = w.name)
            order by attnum = w.number desc limit 1
        ) as a on true
        where followed is not null;
end $$;

-- The labels in a layout, which is what ragsql.follow_table was given.
create or replace function ragsql._labels_of(layout jsonb) returns text[]
language sql immutable parallel safe
return array(
    select jsonb_path_query(layout, 'lax $.*[*] ? (@ != null)') #>> '{}'
);

-- All that a search asks of the source, in one look.
create or replace function ragsql._source_facts(
    c ragsql._collections,
    out source regclass,
    out may_read boolean,
    out fault text,  -- Why no row can be read as a document.
    out fix text,
    out reading text  -- Stays the same as long as a row gives the same document.
)
language plpgsql stable set search_path from current set plan_cache_mode = force_generic_plan as $$
declare
    labels constant text[] := _labels_of(c.follows);
    gone text;
    has_key boolean;
begin
    select min(f.source), bool_and(has_column_privilege(f.source, number, 'select')),
           min(label) filter (where name is null and label = any(labels)), count(key_place) > 0,
           md5(c.follows::text || string_agg(concat(label, key_place, ' ', number, ' ', type), ','
               order by label, key_place) filter (where label is null or label = any(labels)))
    into source, may_read, gone, has_key, reading
    from _source_columns(c) as f;
    may_read := may_read and (
        select has_schema_privilege(relnamespace, 'usage') from pg_class where oid = source);
    if gone is not null then
        fault := format('%s has lost its column "%s"', source, gone);
        fix := format('Follow it again with the columns that it has: ragsql follow %s -c %s '
                      '--content COLUMNS', _shell_word(source::text), _shell_word(c.name));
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
    return coalesce(f.may_read and f.fault is null and (not row_security_active(f.source) or (
        select bool_or(pg_get_expr(polqual, polrelid) = 'true') and bool_and(polpermissive)
        from pg_policy
        where polrelid = f.source and polcmd in ('r', '*') and exists (
            select from unnest(polroles) as role where role = 0 or pg_has_role(role, 'usage'))
    )), false);
end $$;
