-- A large ingest into an empty collection. The graph of its vectors is built once, at the end,
-- which is several times as quick as adding to it. Until then, a search scans the vectors.

-- Drops the graph, if that may be done. Returns whether the collection is without one.
create or replace function ragsql._begin_bulk(c ragsql._collections) returns boolean
language plpgsql set search_path from current set lock_timeout = '200ms' as $$
declare
    graph constant regclass := _vector_index(c.vectors);
begin
    if graph is not null and _is_owner() and not _has_documents(c) then
        execute format('drop index %s', graph);
    end if;
    return _vector_index(c.vectors) is null;
exception when lock_not_available or undefined_object then
    return false;  -- Another is using the collection.
end $$;

-- Builds the graph if it is missing, whichever run dropped it. Returns whether it did.
create or replace function ragsql._end_bulk(c ragsql._collections) returns boolean
language plpgsql set search_path from current as $$
begin
    if _vector_index(c.vectors) is not null or not _is_owner() then
        return false;
    end if;
    perform _index_vectors(c.vectors, c.dimensions);
    return true;
end $$;
