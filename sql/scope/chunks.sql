-- The chunks that a scope holds, as the indexes of a search can use them.

create or replace function ragsql._is_filtered(s ragsql._scope) returns boolean
language sql immutable parallel safe
return s.filters <> 'true' or s.on_parent <> 'true';

-- Whether a policy, a tenant or the request keeps anything of the collection out.
create or replace function ragsql._is_partial(s ragsql._scope) returns boolean
language sql immutable parallel safe
return ragsql._is_filtered(s) or (s.c).follows is not null;

-- Up to `most` parents that pass. It starts from the side that has an index to use, and "offset 0"
-- pins that order, which stale statistics could otherwise upset.
create or replace function ragsql._passing_parents(s ragsql._scope, most integer) returns bigint[]
language plpgsql stable set search_path from current as $$
declare
    documents_first constant text := format($sql$
        select p.id
        from %s as d, lateral (select id from %s as p where document_id = d.id and %s offset 0) as p
        where ($2 is null or d.uri = any((select $2)::text[])) and %s
    $sql$, (s.c).documents, (s.c).parents, s.on_parent, s.on_document);
    parents_first constant text := format($sql$
        select p.id
        from %s as p, lateral (select from %s as d where d.id = p.document_id and %s offset 0) as d
        where %s
    $sql$, (s.c).parents, (s.c).documents, s.on_document, s.on_parent);
    ids bigint[];
begin
    execute format('select array(%s limit $1)', case
        when s.has_phrases and s.uris is null then parents_first else documents_first
    end) into ids using most, s.uris;
    return ids;
end $$;

-- Here and below, a subquery hides a long array, which the planner would pore over.
create or replace function ragsql._chunks_of(c ragsql._collections, parent_ids bigint[])
returns bigint[]
language plpgsql stable set enable_seqscan = off as $$
declare
    ids bigint[];
begin
    execute format('select array(select id from %s where parent_id = any((select $1)::bigint[]))',
                   c.chunks) into ids using parent_ids;
    return ids;
end $$;

-- Those of some rows of a followed table, or null if there are more than `most`. The view tests
-- each document once, where a reader's own query would three times.
create or replace function ragsql._chunks_of_rows(
    s ragsql._scope, uris text[], most integer, is_tested boolean
) returns bigint[]
language plpgsql stable set search_path from current set enable_seqscan = off as $$
declare
    ids bigint[];
begin
    if is_tested then
        perform set_config('ragsql.uris', uris::text, true),
                set_config('ragsql.of_tenant', coalesce(s.tenant, ''), true);
        execute format('select array(table %s limit $1)', _source_object(s.c, 'seen_chunks'))
            into ids using most + 1;
    else
        execute format($sql$
            select array(
                select id from %s where document_id = any(array(
                    select id from %s where uri = any((select $2)::text[])))
                limit $1)
        $sql$, (s.c).chunks, (s.c).documents) into ids using most + 1, uris;
    end if;
    return case when cardinality(ids) <= most then ids end;
end $$;

-- Fills in which chunks pass. If they are few, they are listed, and then searched exactly. Else a
-- condition on `parent_id` is tested on what the indexes find.
create or replace function ragsql._with_chunks(s ragsql._scope) returns ragsql._scope
language plpgsql stable set search_path from current as $$
declare
    c constant _collections := s.c;
    -- A list costs in step with its length, and an index scan with how rarely a row passes. So the
    -- length at which they cost the same grows as the root of the collection's size.
    always_listed constant integer := 2000;
    listed_per_root constant integer := 16;
    -- To test a document against its row takes several times as long as to list it. So of more rows
    -- than this, only those that a search comes to are tested.
    always_tested constant integer := 200;
    longest_list integer;
    untested text;  -- What a chunk must still pass, on its parent `p` and its document `d`.
    listed _scope := s;
    uris text[];
    parent_ids bigint[];
begin
    s.on_chunk := 'true';
    s.chunk_ids := case s.visible when 'false' then '{}'::bigint[] end;
    if s.visible = 'false' or not _is_partial(s) then
        return s;
    end if;

    longest_list := greatest(always_listed, listed_per_root * sqrt((_size(c)).chunks));
    uris := _few_visible_uris(s, longest_list);
    listed.uris := coalesce(uris, s.uris);
    if cardinality(uris) > always_tested and _reads_every_document(c) then
        listed.on_document := s.filters;
        untested := s.visible;
    end if;
    if uris is not null and not _is_filtered(s) then  -- A parent has about two chunks.
        s.chunk_ids := _chunks_of_rows(s, uris, 2 * longest_list, is_tested => untested is null);
    elsif uris is not null or _is_filtered(s) then
        parent_ids := _passing_parents(listed, longest_list + 1);
        if cardinality(parent_ids) <= longest_list then
            s.chunk_ids := _chunks_of(c, parent_ids);
        end if;
    end if;
    if s.chunk_ids is null then
        untested := nullif(format('%s and %s', s.on_document, s.on_parent), 'true and true');
    end if;
    if untested is not null then
        s.on_chunk := format(
            'exists (select from %s as p join %s as d on d.id = p.document_id
                     where p.id = parent_id and %s offset 0)', c.parents, c.documents, untested);
    end if;
    return s;
end $$;

-- The first of these chunks that still exist and are in scope.
create or replace function ragsql._first_in_scope(
    s ragsql._scope, chunk_ids bigint[], wanted integer
) returns bigint[]
language plpgsql stable set search_path from current set enable_seqscan = off as $$
begin
    execute format($sql$
        select array(
            select found from unnest($1) as found
            where (select true from %s where id = found and %s)
            limit $2)
    $sql$, (s.c).chunks, s.on_chunk) into chunk_ids using chunk_ids, wanted;
    return chunk_ids;
end $$;

-- The k nearest chunks, by a scan of all that are in scope.
create or replace function ragsql._nearest_in_scope(s ragsql._scope, target halfvec, k integer)
returns bigint[]
language plpgsql stable set search_path from current set enable_seqscan = off
set work_mem = '64MB' as $$
declare
    ids bigint[];
begin
    if s.chunk_ids is not null and s.on_chunk = 'true' and row_security_active((s.c).vectors) then
        perform set_config('ragsql.listed', s.chunk_ids::text, true),
                set_config('ragsql.target', target::text, true),
                set_config('ragsql.of_tenant', coalesce(s.tenant, ''), true);
        execute format('select array(table %s_nearest limit $1)', (s.c).vectors) into ids using k;
        return ids;
    end if;
    execute format($sql$
        select array(
            select chunk_id from (
                select chunk_id, parent_id from %s
                where $3 is null or chunk_id = any((select $3)::bigint[])
                order by embedding <#> $1, chunk_id limit $4 offset 0) as by_distance
            where %s limit $2)
    $sql$, (s.c).vectors, s.on_chunk) into ids
    using target, k, s.chunk_ids, case s.on_chunk when 'true' then k end;
    return ids;
end $$;
