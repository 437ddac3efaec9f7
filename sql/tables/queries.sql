-- Running a query that nobody vouches for over what a caller may see. The client confines it to
-- names with a prefix (ragsql/storage/queries/guard.py), and these functions define those names.

create or replace function ragsql._stored_tables(request jsonb)
returns table (collection text, id bigint, uri text, name text, row_count integer, columns jsonb)
language plpgsql stable set search_path from current set jit = off as $$
begin
    return query select (s.c).name, t.*
    from unnest(_scopes(_read_request(request))) as s, _tables_in(s) as t
    order by t.uri collate "C", (s.c).name collate "C", t.id;
end $$;

-- A cell of a row `r`, as an expression. One that is not of its column's type is null.
create or replace function ragsql._typed_cell(title text, type text) returns text
language sql stable parallel safe
return format(
    case
        when type = 'numeric'
            then $$case jsonb_typeof(r.cells -> %1$L) when 'number' then (r.cells -> %1$L)::numeric end$$
        when type = 'boolean'
            then $$case jsonb_typeof(r.cells -> %1$L) when 'boolean' then (r.cells -> %1$L)::boolean end$$
        when type in ('date', 'timestamp')
            then $$case when r.cells ->> %1$L like '____-__-__%%'
                and pg_input_is_valid(r.cells ->> %1$L, %2$L) then (r.cells ->> %1$L)::%2$s end$$
        else 'r.cells ->> %1$L'
    end,
    title, type
);

-- A query for the rows of all of a relation's `parts`. Each has an `id`, the `titles` of its cells,
-- and `labels` for the columns after those. The last column numbers the rows.
create or replace function ragsql._rows_query(scopes ragsql._scope[], relation jsonb) returns text
language plpgsql stable set search_path from current as $$
declare
    found_parts bigint;
    selects text;
begin
    select sum(size), string_agg(format($sql$
        select place, r.position, %s
        from jsonb_to_recordset(%L) as part(id bigint, place integer, labels text[])
        join %s as r on r.table_id = part.id
        where r.table_id = any(%L) and not r.is_total
    $sql$, (
        select string_agg(format('%s as c%s', case
            when n <= jsonb_array_length(titles) then _typed_cell(titles ->> n - 1, type)
            else format('labels[%s]', n - jsonb_array_length(titles)) end, n), ', ' order by n)
        from generate_series(1, jsonb_array_length(relation -> 'columns') - 1) as n,
             jsonb_extract_path_text(relation, 'columns', (n - 1)::text, 'type') as type
    ), parts, data_rows, ids), ' union all ')
    into found_parts, selects
    from (
        select (s.c).data_rows, part -> 'titles' as titles, count(*) as size, array_agg(t.id) as ids,
               jsonb_agg(part - 'titles' || jsonb_build_object('place', place)) as parts
        from unnest(scopes) as s cross join _tables_in(s) as t
        join jsonb_array_elements(relation -> 'parts') with ordinality as parts(part, place)
            on (part -> 'id')::bigint = t.id
        group by 1, 2) as alike;
    if found_parts is distinct from jsonb_array_length(relation -> 'parts') then
        raise exception 'the table % has just changed', relation ->> 'name'
            using errcode = 'serialization_failure', hint = 'Ask again.';
    end if;
    return format(
        'select %s, row_number() over (order by place, position) from (%s) as parts',
        (select string_agg('c' || n, ', ' order by n)
         from generate_series(1, jsonb_array_length(relation -> 'columns') - 1) as n), selects);
end $$;

-- A query for a scope's `documents` or its `chunks`. The planner would try a condition on the
-- statistics of a bare column, which hold values of hidden rows, and so none is bare.
create or replace function ragsql._texts_query(s ragsql._scope, name text) returns text
language plpgsql stable set search_path from current as $$
begin
    return format(case name
        when 'documents' then $sql$
            select d.id, coalesce(d.uri) collate "default", coalesce(d.title), coalesce(d.metadata),
                   coalesce(d.content), coalesce(d.updated_at), %5$L::text,
                   rtrim(substr(_folder(coalesce(d.file_uri, d.uri)), (
                       select length(_shared_folder(min(folder), max(folder))) + 1
                       from %1$s as d, _folder(coalesce(d.file_uri, d.uri)) as folder where %4$s
                   )), '/') collate "default",
                   d.facets ->> 'format', d.facets ->> 'language', _typed_day(d.typed -> 'dated')
            from %1$s as d where %4$s $sql$
        when 'chunks' then $sql$
            select k.id, d.id, coalesce(d.uri) collate "default", coalesce(k.position),
                   coalesce(p.heading), coalesce(p.page),
                   _chunk_text(p.content, k.start, k.size, k.own_text)
            from (select id, uri from %1$s as d where %4$s) as d
            join %2$s as p on p.document_id = d.id
            join %3$s as k on k.parent_id = p.id $sql$
    end, (s.c).documents, (s.c).parents, (s.c).chunks, s.on_document, (s.c).name);
end $$;

-- The names of a query's columns, and its first rows as the text of a JSON array of arrays, so that
-- no driver rounds a number. Being stable, it can't write.
--
-- "offset 0" keeps the query's conditions out of a relation, so they never meet a row that is not
-- in scope: a cast that failed there would quote it.
create or replace function ragsql._run_query(
    request jsonb, relations jsonb, prefix text, query text, most integer, longest_cell integer,
    out names text[], out cells text
)
language plpgsql stable set search_path from current set jit = off set datestyle = 'ISO' as $$
declare
    scopes constant _scope[] := _scopes(_read_request(request));
    definitions constant text := (
        select string_agg(format(
            '%I(%s) as not materialized (select * from (%s) as seen offset 0), ',
            prefix || (relation ->> 'name'),
            (select string_agg(quote_ident(prefix || (col ->> 'name')), ', ' order by n)
             from jsonb_array_elements(relation -> 'columns') with ordinality as columns(col, n)),
            case relation -> 'parts'
                when '[]' then (
                    select string_agg(_texts_query(s, relation ->> 'name'), ' union all ')
                    from unnest(scopes) as s)
                else _rows_query(scopes, relation)
            end), '')
        from jsonb_array_elements(relations) as relation);
begin
    execute format($sql$
        with %s answer as materialized (select * from (%s) as query limit %s)
        select
            array(select json_object_keys(row_to_json(blank.*)) from (
                select nothing.* from (select) as one
                left join (select * from answer limit 0) as nothing on true) as blank),
            array_to_json(array(
                select array_to_json(array(
                    select case when length(value #>> '{}') > %4$s
                        then to_json(left(value #>> '{}', %4$s) || '…') else value end
                    from json_each(row_to_json(answer.*))))
                from answer))
    $sql$, definitions, query, most, longest_cell) into names, cells;
end $$;
