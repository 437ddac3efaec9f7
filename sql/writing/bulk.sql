-- A large ingest into an empty collection. The graph of its vectors is built once, at the end,
-- which is several times as quick as adding to it. Until then, a search scans the vectors.

-- Drops the graph, if that may be done. Returns whether the collection is without one.
create or replace function ragsql._begin_bulk(c ragsql._collections) returns boolean
language plpgsql set search_path from current set lock_timeout = '200ms'
set client_min_messages = warning as $$
begin
    if _is_owner() and not _has_documents(c) then
        execute format('drop index if exists %s_hnsw', c.vectors);
    end if;
    return _vector_index(c.vectors) is null;
exception when lock_not_available then
    return false;  -- Another is using the collection.
end $$;

-- Whether the graph is missing, and this role should build it. A run that has stored a file within
-- `quiet_for`, or none yet, may be at work still, and is then left to build it.
create or replace function ragsql._is_bulk_over(c ragsql._collections, quiet_for interval)
returns boolean
language plpgsql set search_path from current as $$
declare
    is_quiet boolean;
begin
    if quiet_for is null or _vector_index(c.vectors) is not null or not _is_owner() then
        return false;
    end if;
    execute format('select bool_and(file_uri is null or updated_at < now() - $1) from %s',
                   c.documents) into is_quiet using quiet_for;
    return coalesce(is_quiet, false) or quiet_for = '0';
end $$;

-- Ends a bulk ingest, or else tidies the keyword index once it has had so many writes. A function
-- can't VACUUM, so it names the tables. Cleaning a graph is slow, and is left to autovacuum.
create or replace function ragsql._maintain(
    c ragsql._collections, writes integer, quiet_for interval, forgets boolean,
    out is_rebuilt boolean, out is_tidied boolean, out keyword_tables text[], out text_tables text[]
)
language plpgsql set search_path from current as $$
begin
    is_rebuilt := _is_bulk_over(c, quiet_for);
    if is_rebuilt then
        perform _rebuild_keyword_index(c);  -- First, since the graph makes writers wait.
        perform _index_vectors(c.vectors, c.dimensions);
    end if;
    is_tidied := is_rebuilt or _tidy(c, writes, forgets => forgets);
    keyword_tables := array[c.terms, c.postings, c.totals];
    text_tables := array[c.documents, c.parents, c.chunks];
end $$;
