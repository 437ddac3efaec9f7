-- Running a query that nobody vouches for over what a caller may see. The client confines it to
-- names with a prefix (ragsql/storage/queries/guard.py), and these functions define those names.

-- A hash of a table's first rows, or of all if `most` is null.
create or replace function ragsql._rows_digest(data_rows text, table_id bigint, most integer)
returns text
language plpgsql stable set search_path from current as $$
declare
    digest text;
begin
    execute format($sql$
        select sum(jsonb_hash_extended(cells, 0)) from (
            select cells from %s where table_id = $1 and not is_total order by position limit $2
        ) as r
    $sql$, data_rows) into digest using table_id, most;
    return digest;
end $$;

-- Tables with equal rows have one `digest`. It is null for a table whose size or first rows show
-- that it is no other's copy, so that few are read whole.
create or replace function ragsql._stored_tables(request jsonb)
returns table (
    collection text, id bigint, uri text, name text, row_count integer, columns jsonb, digest text
)
language plpgsql stable set search_path from current set jit = off as $$
declare
    first_rows constant integer := 10;
begin
    return query with stored as materialized (
        select (s.c).name as held_by, (s.c).data_rows, t.*,
               case when count(*) over (partition by t.row_count) > 1
                   then _rows_digest((s.c).data_rows, t.id, first_rows) end as head
        from unnest(_scopes(_read_request(request))) as s, _tables_in(s) as t
    )
    select t.held_by, t.id, t.uri, t.name, t.row_count, t.columns,
           case when count(t.head) over (partition by t.row_count, t.head) > 1
               then _rows_digest(t.data_rows, t.id, null) end
    from stored as t
    order by t.uri collate "C", t.held_by collate "C", t.id;
end $$;

-- For each of some `pairs` of tables, the rows of `own` that `other` has too, on the days from
-- `first` to `last` in the column `title`. The two `agree` if neither has other rows then, except
-- that one may lack some on the first or the last day, as a download does that was made at noon.
create or replace function ragsql._shared_rows(request jsonb, pairs jsonb)
returns table (id bigint, positions integer[], is_varied boolean, agree boolean)
language plpgsql stable set search_path from current set jit = off as $$
declare
    s _scope;
begin
    foreach s in array _scopes(_read_request(request)) loop
        return query execute format($sql$
            select own, shared.*
            from jsonb_to_recordset($1)
                as pair(own bigint, other bigint, title text, first text, last text),
            lateral (
                with dated as (
                    select table_id, position, day, digest,
                           jsonb_hash_extended(cells - title, 0) as rest,
                           row_number() over (partition by digest, table_id) as nth
                    from %s, left(cells ->> title, 10) as day, jsonb_hash_extended(cells, 0) as digest
                    where table_id in (own, other) and not is_total
                        and day collate "C" between first and last
                ), r as (
                    select *, count(*) over (partition by digest, nth) = 2 as is_shared from dated
                )
                select array_agg(position) filter (where table_id = own), min(rest) < max(rest),
                       not exists (
                           select from r where not is_shared group by day
                           having day not in (first, last) or min(table_id) < max(table_id))
                from r where is_shared having count(*) > 0) as shared
            where own in (select id from _tables_in($2)) and other in (select id from _tables_in($2))
        $sql$, (s.c).data_rows) using pairs, s;
    end loop;
end $$;

-- A cell of a row `r`, as an expression. One that is not of its column's type is null. Testing for
-- that takes as long as the rest, so only a column that has such strays pays for it.
create or replace function ragsql._typed_cell(title text, type text, has_strays boolean)
returns text
language plpgsql stable parallel safe as $$
declare
    spelt text := format('r.cells ->> %L', title);
    fits constant text := case
        when type in ('date', 'timestamp')
            then format($sql$%1$s like '____-__-__%%' and pg_input_is_valid(%1$s, %2$L)$sql$, spelt, type)
        else format('jsonb_typeof(r.cells -> %L) = %L', title, replace(type, 'numeric', 'number'))
    end;
begin
    if has_strays and type <> 'text' then
        spelt := format('case when %s then %s end', fits, spelt);
    end if;
    return format('(%s)::%s', spelt, type::regtype);
end $$;

-- A query for the rows of all of a relation's `parts`. Each has an `id`, the `titles` of its cells,
-- `labels` for the columns after those, `rows_before` for the last, which numbers the rows, and the
-- positions of the rows that are `left_out`. Parts that are stored alike share one scan, and a
-- column that a query does not use costs nothing.
create or replace function ragsql._rows_query(scopes ragsql._scope[], relation jsonb) returns text
language plpgsql stable set search_path from current as $$
declare
    width constant integer := jsonb_array_length(relation -> 'columns') - 1;
    found_parts bigint;
    selects text;
begin
    select sum(cardinality(ids)), string_agg(format($sql$
        select %s, (%L::jsonb -> r.table_id::text)::bigint
            + row_number() over (partition by r.table_id order by r.position)
        from %s as r where r.table_id = any(%L) and not r.is_total %s
    $sql$, (
        select string_agg(case
            when title is not null then _typed_cell(title, type, strays ? title)
            else format('%L::jsonb -> r.table_id::text ->> %s',
                        labels, n - jsonb_array_length(titles)) end, ', ' order by n)
        from generate_series(0, width - 1) as n,
             lateral (select titles ->> n, relation -> 'columns' -> n ->> 'type') as col(title, type)
    ), rows_before, data_rows, ids, 'and r.position not in (' || left_out || ')'
    ), ' union all ' order by first_row)
    into found_parts, selects
    from (
        select (s.c).data_rows, part -> 'titles' as titles,
               jsonb_path_query_array(t.columns, '$[*] ? (@.untyped > 0).name') as strays,
               (select string_agg(n::integer::text, ',')
                from jsonb_array_elements(part -> 'left_out') as n) as left_out,
               array_agg(t.id) as ids, min((part -> 'rows_before')::bigint) as first_row,
               jsonb_object_agg(t.id, part -> 'rows_before') as rows_before,
               jsonb_object_agg(t.id, part -> 'labels') as labels
        from unnest(scopes) as s cross join _tables_in(s) as t
        join jsonb_array_elements(relation -> 'parts') as part on (part -> 'id')::bigint = t.id
        group by 1, 2, 3, 4) as alike;
    if found_parts is distinct from jsonb_array_length(relation -> 'parts') then
        raise exception 'the table % has just changed', relation ->> 'name'
            using errcode = 'serialization_failure', hint = 'Ask again.';
    end if;
    return selects;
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
