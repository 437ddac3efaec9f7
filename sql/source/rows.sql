-- Reading a followed table's rows as documents, and testing that a document is true of its row.
--
-- Some of the SQL that is written here runs under a caller's search_path, so it qualifies each
-- name.

-- A value's text, and its JSON, whatever the session's settings are.
create or replace function ragsql._steady_text(value anyelement) returns text
language plpgsql stable parallel safe
set timezone = 'UTC' set datestyle = 'ISO' set intervalstyle = 'iso_8601'
set extra_float_digits = 1 set bytea_output = 'hex' as $$
begin
    return value::pg_catalog.text;
end $$;

create or replace function ragsql._steady_jsonb(value anyelement) returns jsonb
language plpgsql stable
set timezone = 'UTC' set datestyle = 'ISO' set intervalstyle = 'iso_8601'
set extra_float_digits = 1 set bytea_output = 'hex' as $$
begin
    return pg_catalog.to_jsonb(value);
exception when data_exception or program_limit_exceeded then  -- Such as json with \u0000.
    return pg_catalog.to_jsonb(value::pg_catalog.text);
end $$;

-- The same for the commonest such type, in a tenth of the time.
create or replace function ragsql._steady_jsonb(value timestamptz) returns jsonb
language sql stable
return case
    when value between '1000-01-01 UTC' and '9999-01-01 UTC'
        then to_jsonb((to_jsonb(value at time zone 'UTC') #>> '{}') || '+00:00')
    else ragsql._steady_jsonb(array[value]) -> 0
end;

-- Neither function unpacks the rest of a long text.
create or replace function ragsql._head(content text) returns text
language sql immutable parallel safe
return case when octet_length(content) > 2000 then left(content, 2000) else content end;

-- What tells one version of a row from another. It reads only the `head` of the content, so that a
-- long row is quick to check. `size` is the bytes of the content columns, with two more for each.
-- Blank content is stored as the title, and has the same fingerprint.
create or replace function ragsql._fingerprint(
    uri text, title text, metadata jsonb, head text, size bigint
) returns bigint
language plpgsql immutable parallel safe as $$
begin
    return pg_catalog.hashtextextended(uri, pg_catalog.hashtextextended(
        ragsql._head(coalesce(title, '')), pg_catalog.jsonb_hash_extended(metadata, case
            when pg_catalog.texteq(ragsql._head(head), ragsql._head(title)) then 0
            when pg_catalog.int8lt(size, 100)
                and pg_catalog.texteq(pg_catalog.ltrim(head, E' \t\r\n'), '') then 0
            else pg_catalog.hashtextextended(ragsql._head(head), size) end)));
end $$;

-- SQL for each column of a row `t`.
create or replace function ragsql._rendered_columns(c ragsql._collections)
returns table (label text, key_place bigint, as_is text, as_text text, as_json text)
language plpgsql stable set search_path from current set plan_cache_mode = force_generic_plan as $$
begin
    return query
        select f.label, f.key_place, field,
               format(case when is_steady then '%s::pg_catalog.text' else 'ragsql._steady_text(%s)' end,
                      field) || ' collate pg_catalog."C"',
               case when is_steady or type = any('{date, timestamp, jsonb, text[], varchar[]}'::regtype[])
                    then field else format('ragsql._steady_jsonb(%s)', field) end
        from _source_columns(c) as f join pg_type on oid = type, concat('t.', quote_ident(name)) as field,
             lateral (select typcategory in ('S', 'B', 'E')
                             or type = any('{int2, int4, int8, numeric, uuid}'::regtype[])) as s(is_steady);
end $$;

-- SQL for the parts of the document that a layout makes of a row `t`, and for the row's `columns`.
-- Content past the limit is null, and so the document fails.
create or replace function ragsql._row_sql(
    c ragsql._collections, layout jsonb,
    out uri text, out title text, out metadata text, out content text, out fingerprint text,
    out columns text[]
)
language plpgsql stable set search_path from current set plan_cache_mode = force_generic_plan as $$
declare
    head text;
    size text;
begin
    with rendered as materialized (select * from _rendered_columns(c))
    select key.uri, (select as_text from rendered where label = layout ->> 'title'),
           (select format('pg_catalog.jsonb_build_object(%s)', string_agg(
                format('%s, %s', quote_literal(label), as_json), ', ' order by label))
            from rendered where layout -> 'metadata' ? label),
           body.content, body.head, body.size,
           (select array_agg(distinct as_is) from rendered
            where label is null or label = any(_labels_of(layout)))
    into uri, title, metadata, content, head, size, columns
    from (
        select case count(*) when 1 then min(as_text) else format(
            'pg_catalog.jsonb_build_array(%s)::pg_catalog.text collate pg_catalog."C"',
            string_agg(case when as_text ^@ 't.' then as_is else as_text end, ', ' order by key_place)
        ) end as uri
        from rendered where key_place is not null
    ) as key, (
        select string_agg(as_text, ', ' order by place) as content,
               string_agg(format('ragsql._head(%s)', as_text), ', ' order by place) as head,
               string_agg(format('coalesce(pg_catalog.int48pl(pg_catalog.octet_length(%s), 2), 0)',
                                 as_text), ' operator(pg_catalog.+) ' order by place) as size
        from jsonb_array_elements_text(layout -> 'content') with ordinality as named(label, place)
        join rendered using (label)
    ) as body;
    title := coalesce(title, 'null::pg_catalog.text');
    fingerprint := format(
        'ragsql._fingerprint(%s, %s, %s, pg_catalog.concat_ws(%L, %s), %s)',
        uri, title, metadata, E'\n\n', head, size);
    title := format('case when octet_length(%1$s) > 1000000 then left(%1$s, 1000001) else %1$s end '
                    'collate "default"', title);
    content := format('case when %s <= 20000002 then concat_ws(%L, %s) end collate "default"',
                      size, E'\n\n', content);
end $$;

-- A part of the uri of a key that has several columns.
create or replace function ragsql._key_part(uri text, place integer) returns text
language sql stable parallel safe
return case when pg_input_is_valid(uri, 'jsonb') then uri::jsonb ->> (place - 1) end;

-- SQL for the key of a row `t`: its `columns`, the `values` that a `uri` gives them, and the test
-- that they are `equal`. A uri from an earlier key may give null. The operators are those of the
-- key's index, which may be in any of the `schemas`.
create or replace function ragsql._key_sql(
    c ragsql._collections, uri text,
    out columns text, out "values" text, out equal text, out schemas text
)
language plpgsql stable set search_path from current set plan_cache_mode = force_generic_plan as $$
begin
    select string_agg(field, ', ' order by key_place), string_agg(value, ', ' order by key_place),
           string_agg(format('%s operator(%s.=) %s', field, operators, value), ' and '),
           string_agg(distinct operators, ', ') filter (where operators <> 'pg_catalog')
    into columns, "values", equal, schemas
    from (
        select key_place, format('t.%I', name) as field, opcnamespace::regnamespace::text as operators,
               format('(case when pg_catalog.pg_input_is_valid(%1$s, %2$L) then %1$s::%2$s end %3$s)',
                      case indnkeyatts when 1 then uri
                          else format('ragsql._key_part(%s, %s)', uri, key_place) end,
                      format('%s.%I', typnamespace::regnamespace, typname),
                      'collate ' || (pg_identify_object('pg_collation'::regclass, collated, 0)).identity
               ) as value
        from _source_columns(c)
        join pg_type on pg_type.oid = type
        join pg_index on indrelid = source and indisprimary
        join pg_opclass on pg_opclass.oid = indclass[key_place - 1]
    ) as key;
end $$;

create or replace function ragsql._qualified(source regclass) returns text
language sql stable
return (pg_identify_object('pg_class'::regclass, source, 0)).identity;

-- A query that gives a row if the caller sees one with the uri $1 and the fingerprint $2. Until a
-- table that was followed anew has been read, a document may be of a former layout.
create or replace function ragsql._fitting_sql(c ragsql._collections) returns text
language plpgsql stable set search_path from current as $$
declare
    f constant record := _source_facts(c);
begin
    if f.source is null or f.fault is not null then
        return 'select true where false';
    end if;
    return format('select true from %s as t where %s and (%s)',
                  _qualified(f.source), (_key_sql(c, '$1')).equal, (
        select string_agg('$2 operator(pg_catalog.=) ' || (_row_sql(c, layout)).fingerprint, ' or ')
        from jsonb_array_elements(c.follows || coalesce(c.binding -> 'former', '[]')) as layout
        where _labels_of(layout) <@ array(select label from _source_columns(c) where name is not null)));
end $$;

create or replace function ragsql._fits(number integer, uri text, fingerprint bigint)
returns boolean
language plpgsql stable set search_path from current as $$
declare
    query text;
    fits boolean;
begin
    select _fitting_sql(row(c.*)::_collections) into query
    from _readable_collections as c where id = number;
    execute coalesce(query, 'select false') into fits using uri, fingerprint;
    return fits is true;
end $$;

-- The test that a document is true of a row which the role can select. The query runs as the
-- caller, so the source's own policies apply. _fitting_N holds it ready, and is used if the table
-- still has the shape that it was written for: the planner asks _is_bound_N, and drops the other
-- branch unread. "offset 0" has it probe the key, not list every row.
create or replace function ragsql._row_test(c ragsql._collections, document text) returns text
language sql stable
return format(
    'case when %2$s() then exists (select from %3$s(%1$s.uri, %1$s.fingerprint) offset 0) '
    || 'else ragsql._fits(%4$s, %1$s.uri, %1$s.fingerprint) end',
    document, ragsql._source_object(c, 'is_bound'), ragsql._source_object(c, 'fitting'), c.id
);

-- The test that no later write has a document `d`'s fingerprint: one that was undone, or one deep
-- in a long text.
create or replace function ragsql._newest_test(c ragsql._collections) returns text
language sql stable
return format(
    'not exists (select from %s as later where later.uri = d.uri '
    || 'and later.fingerprint = d.fingerprint and later.id > d.interim offset 0)', c.changes
);

-- The uris of the rows that a followed table shows the role, or null if there are more than `most`.
create or replace function ragsql._few_visible_uris(c ragsql._collections, most integer)
returns text[]
language plpgsql stable set search_path from current as $$
declare
    source constant regclass := _source(c);
    uris text[];
begin
    if row_security_active(source) then
        execute format('select array(select %1$s from %2$s as t) '
                       'where not exists (select from %2$s offset $1)',
                       (_row_sql(c, c.follows)).uri, source) into uris using most;
    end if;
    return uris;
end $$;

-- Whether the role sees rows, and none of the first has a document that is true of it.
create or replace function ragsql._has_lost_touch(c ragsql._collections, out has boolean)
language plpgsql stable set search_path from current as $$
begin
    execute format($sql$
        select coalesce(bool_and(not exists (
            select from %s as d where d.uri = r.uri and %s offset 0)), false)
        from (select %s as uri from %s as t limit 100) as r
    $sql$, c.documents, _row_test(c, 'd'), (_row_sql(c, c.follows)).uri, _source(c)) into has;
end $$;

-- An index takes no longer uri.
create or replace function ragsql._longest_key() returns integer
language sql immutable parallel safe
return 2600;

create or replace function ragsql._row_content(title text, content text) returns text
language sql immutable parallel safe
return case when content !~ '\S' then coalesce(title, '') else content end;
