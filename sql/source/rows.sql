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

-- The settings under which expressions run, so that a row gives the same text in every session.
create or replace function ragsql._steady_settings() returns text
language sql immutable parallel safe
return 'set timezone = ''UTC'' set datestyle = ''ISO, MDY'' set intervalstyle = ''iso_8601'' '
|| 'set bytea_output = ''hex'' set lc_monetary = ''C'' set lc_numeric = ''C'' set lc_time = ''C'' '
|| 'set standard_conforming_strings = on';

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

-- The fingerprint of a change that says nothing about its row.
create or replace function ragsql._unknown() returns bigint
language sql immutable parallel safe
return 0;

-- SQL for each column of a row `t`, and for each that a layout computes. Those are computed only
-- where the settings are steady.
create or replace function ragsql._rendered_columns(c ragsql._collections, layout jsonb)
returns table (
    label text, key_place bigint, is_own boolean, is_binary boolean,
    as_is text, as_text text, as_json text
)
language plpgsql stable set search_path from current set plan_cache_mode = force_generic_plan as $$
declare
    steady constant regtype[] := '{int2, int4, int8, numeric, uuid}';  -- And text, booleans, enums.
    steady_as_json constant regtype[] := '{date, timestamp, jsonb, text[], varchar[]}';
begin
    return query
        select f.label, f.key_place, true,
               layout ?| '{formats,compiled}' and 'bytea'::regtype in (type, typbasetype), field,
               case when is_steady then field || '::pg_catalog.text'
                    else format('ragsql._steady_text(%s)', field) end || ' collate pg_catalog."C"',
               case when is_steady or type = any(steady_as_json) then field
                    else format('ragsql._steady_jsonb(%s)', field) end
        from _source_columns(c) as f join pg_type on oid = type,
             concat('t.', quote_ident(name)) as field,
             lateral (select typcategory in ('S', 'B', 'E') or type = any(steady)) as s(is_steady)
        union all
        select key, null, false, (value -> 'is_binary')::boolean, field,
               field || '::text collate "C"', field
        from jsonb_each(layout #> '{compiled,columns}'), format('computed.%I', key) as field;
end $$;

-- SQL for the parts of the document that a layout makes of a row `t`, and for the row's `columns`.
-- `joined` goes after the row in a query, and computes the layout's columns if the row is `kept`.
-- Content past the limit is null, and so the document fails. With formats, it is in `parts`.
--
-- The fingerprint runs no expression. It reads the row's own columns, and among them those that the
-- expressions read.
create or replace function ragsql._row_sql(
    c ragsql._collections, layout jsonb,
    out uri text, out title text, out metadata text, out content text, out parts text,
    out fingerprint text, out columns text[], out joined text, out kept text
)
language plpgsql stable set search_path from current set plan_cache_mode = force_generic_plan as $$
declare
    plus constant text := ' operator(pg_catalog.+) ';
    bytes text;
    inputs text[];
    input text;
begin
    with rendered as materialized (
        select *, case when is_binary
                then format('pg_catalog.encode(pg_catalog.substr(%s, 1, 1000), ''hex'')', as_is)
                else format('ragsql._head(%s)', as_text) end as head,
            format('coalesce(pg_catalog.int48pl(pg_catalog.octet_length(%s), 2), 0)',
                   case when is_binary then as_is else as_text end) as size
        from _rendered_columns(c, layout)
    ), named as materialized (
        select *, format('%s, %s', quote_literal(label), as_json) as pair from rendered
        where not is_own or (layout -> 'columns' ? label) is not true
    )
    select key.uri, titled.as_text, format('pg_catalog.jsonb_build_object(%s)', facets.pairs),
           body.content, body.size, case when layout ? 'formats' then body.parts end,
           format('ragsql._fingerprint(%s, %s, pg_catalog.jsonb_build_object(%s), '
                  'pg_catalog.concat_ws(%L, %s), %s)',
                  key.uri, coalesce(case when titled.is_own then titled.as_text end, 'null'),
                  facets.own_pairs, E'\n\n', coalesce(body.own_heads, 'null'),
                  coalesce(body.own_size, '0')),
           array(select format('pg_catalog.concat(%s, '' '', %s)', size, head) from rendered
                 where is_own and (layout #> '{compiled,inputs}' ? label
                                   or jsonb_path_query_array(layout, '$.formats.*.name') ? label)
                 order by label collate "C"),
           (select array_agg(distinct as_is) from rendered
            where is_own and (label is null or label = any(_labels_of(layout - 'tenant'))))
    into uri, title, metadata, content, bytes, parts, fingerprint, inputs, columns
    from (
        select case count(*) when 1 then min(as_text) else format(
            'pg_catalog.jsonb_build_array(%s)::pg_catalog.text collate pg_catalog."C"',
            string_agg(case when as_text ^@ 't.' then as_is else as_text end, ', ' order by key_place)
        ) end as uri
        from rendered where key_place is not null
    ) as key cross join (
        select string_agg(pair, ', ' order by label) as pairs,
               string_agg(pair, ', ' order by label) filter (where is_own) as own_pairs
        from named where layout -> 'metadata' ? label
    ) as facets cross join (
        select string_agg(as_text, ', ' order by place) as content,
               string_agg(size, plus order by place) as size,
               string_agg(head, ', ' order by place) filter (where is_own) as own_heads,
               string_agg(size, plus order by place) filter (where is_own) as own_size,
               string_agg(format('(%L, %s, %s)::ragsql._part',
                   case when jsonb_typeof(given) = 'string' and (is_binary or given #>> '{}' <> 'md')
                       then given #>> '{}' end,
                   coalesce((select format('coalesce(%s, %L)', n.as_text, '') from named as n
                             where n.label = given ->> 'name'), 'null'),
                   case when is_binary then 'null, ' || as_is else as_text || ', null' end
               ), ', ' order by place) as parts
        from jsonb_array_elements_text(layout -> 'content') with ordinality as listed(label, place)
        join named using (label), jsonb_extract_path(layout, 'formats', label) as given
    ) as body
    left join named as titled on titled.label = layout ->> 'title';
    foreach input in array inputs loop
        fingerprint := format(
            'pg_catalog.hashtextextended(%s collate pg_catalog."C", %s)', input, fingerprint);
    end loop;

    title := coalesce(title, 'null::text');
    title := format('case when octet_length(%1$s) > 1000000 then left(%1$s, 1000001) else %2$s end '
                    'collate "default"', title, case
        when layout #>> array['formats', layout ->> 'title'] in ('html', 'htm', 'xhtml')
        then format('ragsql._html_text(%s)', title) else title end);
    content := format('case when %s <= 20000002 then %s end collate "default"', bytes, case
        when parts is null then format('concat_ws(%L, %s)', E'\n\n', content)
        else quote_literal('') end);
    parts := case when parts is null then 'null::ragsql._part[]'
        else format('case when %s <= 20000002 then array[%s] end', bytes, parts) end;
    kept := case when layout ? 'where' then 'computed."ragsql.kept"' end;
    joined := case when not layout ? 'compiled' then '' else format(
        'left join lateral (select true as "ragsql.kept"%s where %s offset 0) as computed on true',
        (select string_agg(format(', %s as %I', value ->> 'sql', key), '')
         from jsonb_each(layout #> '{compiled,columns}')),
        coalesce(layout #>> '{compiled,where}', 'true')) end;
end $$;

-- A query for the documents that a layout makes of `rows`, as ragsql._change has them. It ends in a
-- condition on the row `t`.
create or replace function ragsql._documents_sql(c ragsql._collections, layout jsonb, rows text)
returns text
language plpgsql stable set search_path from current as $$
declare
    r constant record := _row_sql(c, layout);
begin
    return format($sql$
        select null::bigint as id, %s as uri, %s as title, %s as metadata, %s as content,
               null::bigint as replaces, %s as fingerprint, %s as parts, null::text as watched,
               null::text as fault
        from %s as t %s where %s
    $sql$, r.uri, r.title, r.metadata, r.content, r.fingerprint, r.parts, rows, r.joined,
        coalesce(r.kept, 'true'));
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

-- The test that a row `t` has this uri.
create or replace function ragsql._uri_test(c ragsql._collections, uri text) returns text
language sql stable
return format(
    '%s and %s = %s', (ragsql._key_sql(c, uri)).equal, (ragsql._row_sql(c, c.follows)).uri, uri
);

-- Up to `most` uris of the documents that rest on these rows of a watched table.
create or replace function ragsql._touched_uris(
    c ragsql._collections, watched text, rows jsonb[], most integer
) returns setof text
language plpgsql stable set search_path from current set timezone = 'UTC' set jit = off as $$
declare
    key constant record := _key_sql(c, 'null');
    t record;
begin
    select * into strict t from _read_tables(c.follows) where name = watched and is_watched;
    perform set_config(
        'search_path', concat_ws(', ', current_setting('search_path'), key.schemas), true);
    return query execute format($sql$
        select %s collate "default" from %s as t
        where (%s) in (select keys.* from unnest($1) as copied(cells) %s, lateral %s as keys) limit $2
    $sql$, (_row_sql(c, c.follows)).uri, _source(c), key.columns, (
        select ', jsonb_to_record(cells) as r(' || string_agg(
            format('%I %s', attname, format_type(atttypid, atttypmod)), ', ') || ')'
        from pg_attribute where attrelid = t.relation and t.notes -> 'copied' ? attname
    ), t.notes ->> 'select') using rows, most;
end $$;

-- Whether the collection has, or once had, a layout with expressions, or one that put a column in
-- another's place. It then has the functions of following/computed.sql.
create or replace function ragsql._is_computed(c ragsql._collections) returns boolean
language sql immutable parallel safe
return c.binding ? 'is_computed';

-- A query for the document that the row of a uri gives now, if it gives one.
create or replace function ragsql._present_sql(c ragsql._collections, uri text) returns text
language sql stable
return case
    when ragsql._is_computed(c)
        then format('select * from %s(%s, false)', ragsql._source_object(c, 'composed'), uri)
    else format(
        '%s and %s offset 0',
        ragsql._documents_sql(c, c.follows, ragsql._source(c)::text), ragsql._uri_test(c, uri)
    )
end;

-- An index takes no longer uri.
create or replace function ragsql._longest_key() returns integer
language sql immutable parallel safe
return 2600;

create or replace function ragsql._row_content(title text, content text) returns text
language sql immutable parallel safe
return case when content !~ '\S' then coalesce(title, '') else content end;

-- What stands for a row's text in its digest.
create or replace function ragsql._row_text(r ragsql._change) returns text
language plpgsql stable parallel safe set search_path from current as $$
begin
    if r.parts is null then
        return _row_content(r.title, r.content);
    end if;
    return array(
        select (format, name, encode(sha256(coalesce(bytes, convert_to(text, 'utf8'))), 'hex'))
        from unnest(r.parts))::text;
end $$;

create or replace function ragsql._row_digest(r ragsql._change) returns bytea
language sql stable parallel safe
return ragsql._put_digest(ragsql._row_text(r), (r).title, (r).metadata);

-- The test that a finished document `d` holds what readers made of its row, and not the row's text.
create or replace function ragsql._had_parts_test(c ragsql._collections) returns text
language sql immutable parallel safe
return case
    when c.follows is null then 'false'
    else 'd.put_digest <> _put_digest(d.content, d.title, d.metadata)'
end;
