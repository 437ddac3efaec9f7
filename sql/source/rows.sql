-- Reading a followed table's rows as documents. The SQL for a key and a fingerprint may run under a
-- caller's search_path, so it qualifies each name.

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

-- This leaves the rest of a long text packed.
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
declare
    steady constant regtype[] := '{int2, int4, int8, numeric, uuid}';  -- And text, booleans, enums.
    steady_as_json constant regtype[] := '{date, timestamp, jsonb, text[], varchar[]}';
begin
    return query
        select f.label, f.key_place, field,
               case when is_steady then field || '::pg_catalog.text'
                    else format('ragsql._steady_text(%s)', field) end || ' collate pg_catalog."C"',
               case when is_steady or type = any(steady_as_json) then field
                    else format('ragsql._steady_jsonb(%s)', field) end
        from _source_columns(c) as f join pg_type on oid = type,
             concat('t.', quote_ident(name)) as field,
             lateral (select typcategory in ('S', 'B', 'E') or type = any(steady)) as s(is_steady);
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
        select key_place, format('t.%I', name) as field,
               opcnamespace::regnamespace::text as operators, format(
            '(case when pg_catalog.pg_input_is_valid(%1$s, %2$L) then %1$s::%2$s end %3$s)',
            case indnkeyatts when 1 then uri else format('ragsql._key_part(%s, %s)', uri, key_place) end,
            format('%s.%I', typnamespace::regnamespace, typname),
            'collate ' || (pg_identify_object('pg_collation'::regclass, collated, 0)).identity
        ) as value
        from _source_columns(c)
        join pg_type on pg_type.oid = type
        join pg_index on indrelid = source and indisprimary
        join pg_opclass on pg_opclass.oid = indclass[key_place - 1]
    ) as key;
end $$;

-- An index takes no longer uri.
create or replace function ragsql._longest_key() returns integer
language sql immutable parallel safe
return 2600;

create or replace function ragsql._row_content(title text, content text) returns text
language sql immutable parallel safe
return case when content !~ '\S' then coalesce(title, '') else content end;
