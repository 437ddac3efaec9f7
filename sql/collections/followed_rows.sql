-- What the views show of a followed collection. A view reads with its owner's rights, but these
-- read with the caller's, and so obey the source's policies.

create or replace function ragsql._status(digest bytea, error text) returns text
language sql immutable parallel safe
return case
    when digest is not null and error is null then 'ready'
    when digest is not null then 'stale'
    when error is null then 'waiting'
    else 'failed'
end;

-- Unlike a search, a view must not fail for the sake of one collection.
create or replace function ragsql._quiet_visibility(c ragsql._collections) returns text
language sql stable
return case when not ragsql._may_read_source(c) then null else ragsql._visibility(c) end;

create or replace function ragsql._followed_documents(c ragsql._collections)
returns table (
    id bigint, uri text, title text, metadata jsonb, content text, status text, error text,
    updated_at timestamptz
)
language plpgsql stable set search_path from current as $$
declare
    visibility constant text := _quiet_visibility(c);
begin
    if visibility is not null then
        return query execute format($sql$
            select d.id, d.uri collate "default", d.title, d.metadata, d.content,
                   _status(d.digest, j.error), j.error, d.updated_at
            from %s as d left join %s as j using (revision) where %s
        $sql$, c.documents, c.jobs, visibility);
    end if;
end $$;

create or replace function ragsql._followed_parents(c ragsql._collections)
returns table (
    id bigint, document_id bigint, uri text, place integer, heading text, page integer,
    start_line integer, end_line integer, content text
)
language plpgsql stable set search_path from current as $$
declare
    visibility constant text := _quiet_visibility(c);
begin
    if visibility is not null then
        return query execute format($sql$
            select p.id, d.id, d.uri collate "default", p.position, p.heading, p.page, p.start_line,
                   p.end_line, p.content
            from %s as d join %s as p on p.document_id = d.id where %s
        $sql$, c.documents, c.parents, visibility);
    end if;
end $$;

create or replace function ragsql._followed_chunks(c ragsql._collections)
returns table (
    id bigint, document_id bigint, parent_id bigint, uri text, place integer, heading text,
    page integer, start_line integer, end_line integer, content text, embedding halfvec
)
language plpgsql stable set search_path from current as $$
declare
    visibility constant text := _quiet_visibility(c);
begin
    if visibility is not null then
        return query execute format($sql$
            select k.id, d.id, p.id, d.uri collate "default", k.position, p.heading, p.page,
                   k.start_line, k.end_line, _chunk_text(p.content, k.start, k.size, k.own_text),
                   v.embedding
            from %s as d
            join %s as p on p.document_id = d.id
            join %s as k on k.parent_id = p.id
            left join %s as v on v.chunk_id = k.id
            where %s
        $sql$, c.documents, c.parents, c.chunks, c.vectors, visibility);
    end if;
end $$;
