-- Reading one collection, other than by searching it.

-- A followed collection counts as having some, since what it has differs from caller to caller.
create or replace function ragsql._has_documents(c ragsql._collections, out has boolean)
language plpgsql stable as $$
begin
    has := c.follows is not null;
    if not has then
        execute format('select exists (select from %s)', c.documents) into has;
    end if;
end $$;

-- A collection's settings and size.
create or replace function ragsql._summary(c ragsql._collections)
returns table (
    name text, embedder text, dimensions integer, language text, dense_weight float8,
    embeds_in_sql boolean, next_embedder text, created_at timestamptz, documents bigint,
    chunks bigint, follows jsonb
)
language plpgsql stable set search_path from current as $$
declare
    s constant _scope := _listed(_quiet_scope(c, is_counting => true));
begin
    select 0, 0 into documents, chunks;
    if s.on_document is not null then
        execute format($sql$
            with visible as not materialized (select id from %s as d where %s)
            select (select count(*) from visible),
                   coalesce($1, (select count(*) from %s join visible as d on d.id = document_id))
        $sql$, c.documents, s.on_document, c.chunks) into documents, chunks
        using case when not _is_partial(s) then (_size(c)).chunks::bigint end;
    end if;
    return query select
        c.name, c.embedder, c.dimensions, c.language, _dense_weight(c), c.model_id is not null,
        c.next_embedder, c.created_at, documents, chunks,
        jsonb_build_object('table', _source(c)::text) || c.follows - 'compiled';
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
declare
    s constant _scope := _scope_of(c, request);
begin
    return query execute format($sql$
        select d.id, d.uri collate "default", d.title, d.metadata,
               _status(d.digest, coalesce(j.error, d.stale_reason)),
               coalesce(j.error, d.stale_reason), d.updated_at
        from %s as d left join %s as j using (revision)
        where ($1 is null or d.uri = any($1)) and ($2 is null or d.id = any($2)) and %s
        order by d.uri limit $3
    $sql$, c.documents, c.jobs,
        (case when uris is null and ids is null then _listed(s) else s end).on_document)
    using uris, ids, size;
end $$;

-- The document that has the earliest of these uris, as it is listed, and with one part of it: its
-- `text`, its `parents` with their chunks, or the `file` that it was read from, as it was then.
create or replace function ragsql._document(c ragsql._collections, uris text[], part text)
returns table (
    id bigint, uri text, title text, metadata jsonb, status text, error text,
    updated_at timestamptz, content text, parents json, path bytea, sha256 bytea
)
language plpgsql stable set search_path from current as $$
begin
    return query execute format($sql$
        select listed.*, case $3 when 'text' then d.content end,
               case $3 when 'parents' then coalesce((
                   select json_agg(parent order by position) from (
                       select id, position, heading, page, start_line, end_line, content, (
                           select jsonb_agg(chunk order by position) from (
                               select id, position, start_line, end_line,
                                      _chunk_text(p.content, start, size, own_text) as content
                               from %s where parent_id = p.id) as chunk) as chunks
                       from %s as p where document_id = d.id) as parent), '[]') end,
               f.location, f.sha256
        from (select * from _list_documents($1, $2)
              order by array_position($2, uri) limit 1) as listed
        join %s as d using (id)
        left join %s as f on $3 = 'file' and f.uri = d.file_uri and f.uri = d.uri
    $sql$, c.chunks, c.parents, c.documents, c.files) using c, uris, part;
end $$;

-- How many of the documents that the caller may see are in each language.
create or replace function ragsql._languages(c ragsql._collections, out counts jsonb)
language plpgsql stable set search_path from current as $$
begin
    execute format($sql$
        select coalesce(jsonb_object_agg(language, documents), '{}')
        from (select language, count(*) as documents from %s as d
              where language is not null and %s group by language) as counted
    $sql$, c.documents,
        coalesce((_listed(_quiet_scope(c, is_counting => true))).on_document, 'false')) into counts;
end $$;
