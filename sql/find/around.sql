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
