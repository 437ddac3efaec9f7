-- Reading on from a hit.

-- Some parents, each with `reach` others on either side of it, in their documents' order. Those of
-- a document that fails the filters are left out.
create or replace function ragsql._around(
    c ragsql._collections, parent_ids bigint[], reach integer, request jsonb
) returns table (
    uri text, title text, heading text, page integer, start_line integer, end_line integer,
    content text, parent_id bigint, dated text, collection text, link text
)
language plpgsql stable set search_path from current as $$
begin
    return query execute format($sql$
        select d.uri collate "default", d.title, near.heading, near.page, near.start_line,
               near.end_line, near.content, near.id, d.facets ->> 'dated', $3, _link(
                   jsonb_populate_record(null::hit, jsonb_build_object(
                       'uri', d.uri, 'heading', near.heading, 'page', near.page,
                       'start_line', near.start_line)),
                   (select f::_files from %4$s as f where uri = d.file_uri),
                   near.anchor, near.start_line)
        from %1$s as p
        join %2$s as d on d.id = p.document_id
        join %1$s as near on near.document_id = p.document_id
            and near.position between p.position - $2 and p.position + $2
        where p.id = any($1) and %3$s
        order by d.id, near.position
    $sql$, c.parents, c.documents, (_scope_of(c, request)).on_document, c.files)
    using parent_ids, reach, c.name;
end $$;

-- A document, to be shown around one parent: that with this id, or else the first that holds the
-- quote. It has the parents within `reach` characters of that, and their rows of tables. The
-- parents before those come too, as they tell where in the text a repeated passage lies.
create or replace function ragsql._document_near(
    c ragsql._collections, wanted_uri text, parent_id bigint, quote text, reach integer
) returns table (
    uri text, title text, metadata jsonb, error text, content text, is_file boolean,
    passage integer, first_shown integer, next_id bigint, parents json, tables json
)
language plpgsql stable set search_path from current set jit = off as $$
begin
    return query execute format($sql$
        with d as materialized (
            select listed.*, content, file_uri, digest
            from _list_documents($1, array[$2]) as listed join %s using (id)
        ), parent as materialized (
            select id, position, heading, page, start_line, end_line, content,
                   sum(length(content)) over (order by position) as stop
            from %s where document_id = (select id from d)
        ), passage as (
            select position, stop from parent where id = $3 or strpos(content, $4) > 0
            order by id = $3 desc, position limit 1
        ), shown as materialized (
            select min(position) as first, max(position) as last
            from parent, coalesce((select stop from passage), 0) as middle
            where stop >= middle - $5 and stop - length(content) <= middle + $5
        )
        select uri, title, metadata, error, content, file_uri is not null,
               (select position from passage), first,
               (select id from parent where position > last order by position limit 1),
               coalesce((select json_agg(p order by position) from parent as p
                         where position <= last), '[]'),
               coalesce((
                   select json_agg(json_build_object('name', name, 'columns', columns, 'rows', near))
                   from %s as t, lateral (
                       select json_agg(r order by position) as near from (
                           select position, first_parent, last_parent, is_total,
                                  cells || coalesce(written, '{}') as cells
                           from %s
                           where table_id = t.id and last_parent >= first and first_parent <= last
                       ) as r) as found
                   where t.document_id = d.id and digest is not null and near is not null), '[]')
        from d, shown
    $sql$, c.documents, c.parents, c.data_tables, c.data_rows)
    using c, wanted_uri, parent_id, quote, reach;
end $$;
