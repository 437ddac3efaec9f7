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

-- The table of a qualified name. Unlike to_regclass, this needs no right on its schema.
create or replace function ragsql._table_named(qualified text) returns regclass
language plpgsql stable set search_path from current set plan_cache_mode = force_generic_plan as $$
declare
    name constant name[] := parse_ident(qualified);
begin
    return (select r.oid from pg_class as r join pg_namespace as n on n.oid = relnamespace
            where nspname = name[1] and relname = name[2] and relkind in ('r', 'p'));
end $$;

-- The table that now has the name by which the source was followed.
create or replace function ragsql._namesake(c ragsql._collections) returns regclass
language sql stable
return ragsql._table_named(c.binding ->> 'table');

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

-- The names that a layout takes a document's parts from. A layout is what ragsql.follow_table was
-- given, with its options.
create or replace function ragsql._named_in(layout jsonb) returns text[]
language sql immutable parallel safe
return array(
    select jsonb_path_query(jsonb_build_array(
        layout -> 'title', layout -> 'content', layout -> 'metadata',
        jsonb_path_query_array(layout, 'lax $.formats.*.name')
    ), 'lax $[*][*] ? (@ != null)') #>> '{}'
);

-- The labels of all the table's own columns that a layout relies on.
create or replace function ragsql._labels_of(layout jsonb) returns text[]
language plpgsql immutable parallel safe set search_path from current
set plan_cache_mode = force_generic_plan as $$
begin
    return array(
        select label from unnest(_named_in(layout)) as label
        where (layout -> 'columns' ? label) is not true
        union all select jsonb_array_elements_text(layout #> '{compiled,inputs}')
        union all select layout ->> 'tenant' where layout ? 'tenant');
end $$;

-- What a layout shows of a row: its columns by their present names, and its expressions.
create or replace function ragsql._shown_by(c ragsql._collections, layout jsonb) returns text[]
language sql immutable parallel safe
return array(
    select
        coalesce(
            layout #>> array['compiled', 'columns', label, 'sql'],
            't.' || quote_ident((c).binding #>> array['columns', label, 'name'])
        )
    from unnest(ragsql._named_in(layout)) as label
);

-- The layouts whose documents may show, the present one first. Until a table that was followed anew
-- has been read, those are also the former ones, unless they show what the present one leaves out.
create or replace function ragsql._showing_layouts(c ragsql._collections) returns jsonb
language plpgsql immutable set search_path from current as $$
begin
    return c.follows || to_jsonb(array(
        select layout from jsonb_array_elements(c.binding -> 'former') as layout
        where _shown_by(c, layout) <@ _shown_by(c, c.follows)));
end $$;
