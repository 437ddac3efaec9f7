-- Deleting documents on request.

create or replace function ragsql._delete(c ragsql._collections, uri text) returns boolean
language plpgsql set search_path from current set enable_seqscan = off set jit = off as $$
declare
    revision bigint;
begin
    execute format('delete from %s where uri = $1 and interim = 0 returning revision', c.documents)
        into revision using uri;
    perform _clear_away(c, revision);
    return revision is not null;
end $$;

-- A file remembers which of its documents were deleted, so that the next ingest leaves them out.
create or replace function ragsql._delete_documents(collection text, uris text[]) returns bigint
language plpgsql set search_path from current set enable_seqscan = off set jit = off as $$
declare
    c constant _collections := _writing(collection);
begin
    perform _require_unfollowed(c), _wake_workers(c.id);
    execute format($sql$
        update %s as f set removed = f.removed || gone.places
        from (select file_uri, array_agg(substr(uri, length(file_uri) + 1)) as places
              from %s where uri = any($1) group by file_uri order by file_uri) as gone
        where f.uri = gone.file_uri
    $sql$, c.files, c.documents) using uris;
    return (select count(*) filter (where _delete(c, uri)) from unnest(uris) as uri);
end $$;

create or replace function ragsql.delete_document(uri text, collection text default 'default')
returns boolean
language sql
return ragsql._delete_documents(collection, array[uri]) > 0;
comment on function ragsql.delete_document is 'Deletes a document. Returns whether there was one.';
