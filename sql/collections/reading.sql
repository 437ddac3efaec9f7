-- Reading one collection, other than by searching it.

create or replace function ragsql._summary(c ragsql._collections)
returns table (
    name text, embedder text, dimensions integer, language text, dense_weight float8,
    embeds_in_sql boolean, next_embedder text, created_at timestamptz, documents bigint,
    chunks bigint, follows jsonb
)
language plpgsql stable set search_path from current as $$
declare
    visibility constant text := _quiet_visibility(c);
begin
    if c.follows is null then
        execute format('select count(*) from %s', c.documents) into documents;
        chunks := (_size(c)).chunks;
    elsif visibility is null then
        select 0, 0 into documents, chunks;
    else
        execute format($sql$
            with visible as (select id from %s as d where %s)
            select (select count(*) from visible),
                   (select count(*) from %s where document_id in (table visible))
        $sql$, c.documents, visibility, c.chunks) into documents, chunks;
    end if;
    return query select
        c.name, c.embedder, c.dimensions, c.language, _dense_weight(c), c.model_id is not null,
        c.next_embedder, c.created_at, documents, chunks,
        jsonb_build_object('table', _source(c)::text) || c.follows;
end $$;

-- A followed collection counts as having some, since what it has differs from caller to caller.
create or replace function ragsql._has_documents(c ragsql._collections, out has boolean)
language plpgsql stable as $$
begin
    has := c.follows is not null;
    if not has then
        execute format('select exists (select from %s)', c.documents) into has;
    end if;
end $$;

create or replace function ragsql._document_text(
    c ragsql._collections, document_id bigint, out content text
)
language plpgsql stable set search_path from current as $$
begin
    execute format('select content from %s as d where id = $1 and %s', c.documents, _visibility(c))
    into content using document_id;
end $$;

-- The file that a document was read from, and that file's SHA-256 at the time.
create or replace function ragsql._original(c ragsql._collections, document_id bigint)
returns table (path bytea, sha256 bytea)
language plpgsql stable set search_path from current as $$
begin
    return query execute format($sql$
        select f.location, f.sha256 from %s as d join %s as f on f.uri = d.file_uri
        where d.id = $1 and d.uri = f.uri and f.location is not null and %s
    $sql$, c.documents, c.files, _visibility(c)) using document_id;
end $$;

-- How a document was cut.
create or replace function ragsql._list_parents(c ragsql._collections, document_id bigint)
returns table (
    id bigint, "position" integer, heading text, page integer,  -- noqa: RF06
    start_line integer, end_line integer, content text, chunks jsonb
)
language plpgsql stable as $$
begin
    return query execute format($sql$
        select id, position, heading, page, start_line, end_line, content, (
            select jsonb_agg(to_jsonb(k) order by position)
            from (select id, position, start_line, end_line,
                         ragsql._chunk_text(p.content, start, size, own_text) as content
                  from %s where parent_id = p.id) as k)
        from %s as p
        where document_id = $1 and exists (select from %s as d where d.id = $1 and %s)
        order by position
    $sql$, c.chunks, c.parents, c.documents, ragsql._visibility(c)) using document_id;
end $$;

-- The commonest keys in a sample of the metadata. They go into a prompt, so only plain ones count.
create or replace function ragsql._metadata_keys(c ragsql._collections, out keys text[])
language plpgsql stable as $$
begin
    execute format($sql$
        select array(
            select key
            from (select metadata from %s as d where %s limit 1000) as sample,
                 jsonb_object_keys(metadata) as key
            where key ~ '^[\w-]{1,40}$'
            group by key order by count(*) desc, key limit 20)
    $sql$, c.documents, ragsql._visibility(c)) into keys;
end $$;

-- The first `size` documents that pass a filter and have one of these uris or ids, without their
-- text. A null sets no bound.
create or replace function ragsql._list_documents(
    c ragsql._collections, uris text[] default null, ids bigint[] default null,
    request jsonb default null, size bigint default null
) returns table (
    id bigint, uri text, title text, metadata jsonb, status text, error text, updated_at timestamptz
)
language plpgsql stable set search_path from current as $$
begin
    return query execute format($sql$
        select d.id, d.uri collate "default", d.title, d.metadata,
               _status(d.digest, coalesce(j.error, d.stale_reason)),
               coalesce(j.error, d.stale_reason), d.updated_at
        from %s as d left join %s as j using (revision)
        where ($1 is null or d.uri = any($1)) and ($2 is null or d.id = any($2)) and %s
        order by d.uri limit $3
    $sql$, c.documents, c.jobs, (_scope_of(c, request)).on_document)
    using uris, ids, size;
end $$;

-- Some parents, each with `reach` others on either side of it, in their documents' order. Those of
-- a document that fails the filters are left out.
create or replace function ragsql._around(
    c ragsql._collections, parent_ids bigint[], reach integer, request jsonb
) returns table (
    uri text, title text, heading text, page integer, start_line integer, end_line integer,
    content text, parent_id bigint
)
language plpgsql stable set search_path from current as $$
begin
    return query execute format($sql$
        select d.uri collate "default", d.title, near.heading, near.page, near.start_line,
               near.end_line, near.content, near.id
        from %1$s as p
        join %2$s as d on d.id = p.document_id
        join %1$s as near on near.document_id = p.document_id
            and near.position between p.position - $2 and p.position + $2
        where p.id = any($1) and %3$s
        order by d.id, near.position
    $sql$, c.parents, c.documents, (_scope_of(c, request)).on_document)
    using parent_ids, reach;
end $$;
