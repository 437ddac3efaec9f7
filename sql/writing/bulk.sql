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

-- Builds the graph if it is missing, and returns whether it did. A run that has stored a file
-- within `quiet_for`, or none yet, may be at work still, and is then left to build it.
create or replace function ragsql._end_bulk(c ragsql._collections, quiet_for interval)
returns boolean
language plpgsql set search_path from current as $$
declare
    is_quiet boolean;
begin
    if _vector_index(c.vectors) is not null or not _is_owner() then
        return false;
    end if;
    execute format('select bool_and(file_uri is null or updated_at < now() - $1) from %s',
                   c.documents) into is_quiet using quiet_for;
    if is_quiet or quiet_for = '0' then
        perform _index_vectors(c.vectors, c.dimensions);
    end if;
    return _vector_index(c.vectors) is not null;
end $$;
