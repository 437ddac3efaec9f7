-- The files of a collection's paths, and their documents, as an ingest needs them. Files are locked
-- before documents, and each in the order of their uris, so that writers can't deadlock.

create or replace function ragsql._list_files(c ragsql._collections)
returns table (file ragsql._files, documents jsonb)
language plpgsql stable set search_path from current set jit = off as $$
begin
    return query execute format($sql$
        select f::_files, coalesce(own.documents, '[]')
        from %s as f
        left join (
            select file_uri, jsonb_agg(jsonb_build_object(
                'uri', uri, 'digest', encode(digest, 'hex'), 'reader_version', reader_version,
                'chunker_version', chunker_version, 'stale_reason', stale_reason)) as documents
            from %s where file_uri is not null group by file_uri
        ) as own on own.file_uri = f.uri
        order by f.uri
    $sql$, c.files, c.documents);
end $$;

-- Stores files, given as a JSON array of rows. Their documents take on their uris and times. Each
-- row has three more keys: `stored_uri`, if it is stored already; `restores`, to let in again what
-- a user has deleted; and `digest`, of the document that the caller has made of it.
create or replace function ragsql._save_files(c ragsql._collections, files jsonb) returns void
language plpgsql set search_path from current set jit = off as $$
declare
    given constant text := $sql$
        select f.*, more.*
        from jsonb_array_elements($1) as item, jsonb_populate_record(null::_files, item) as f,
             jsonb_to_record(item) as more(stored_uri text, restores boolean, digest bytea)
    $sql$;
begin
    execute format($sql$
        select from %2$s where uri = any(array(select stored_uri from (%1$s) as given))
        order by uri for no key update
    $sql$, given, c.files) using files;

    execute format($sql$
        with given as materialized (%1$s), renamed as (
            update %2$s as f set uri = given.uri
            from given where f.uri = given.stored_uri and f.uri <> given.uri
        ), changed as (
            select d.id, given.uri as file_uri, given.modified,
                   given.uri || substr(d.uri, length(d.file_uri) + 1) as uri
            from given join %3$s as d on d.file_uri = given.stored_uri
            where d.file_uri <> given.uri
                or not d.metadata ? 'modified' and d.facets ->> 'modified' <> _iso(given.modified)
            order by d.uri for no key update of d
        )
        update %3$s as d
        set uri = changed.uri, file_uri = changed.file_uri,
            (facets, typed) = (
                select renewed, _typed_facets(renewed)
                from _facets(changed.uri, changed.file_uri, title, metadata,
                             coalesce(changed.modified, updated_at), language) as renewed),
            -- A file's name is among its terms, so under a new one it is due to be read again.
            reader_version = case when split_part(d.file_uri, '/', -1)
                = split_part(changed.file_uri, '/', -1) then reader_version else 0 end
        from changed where d.id = changed.id
    $sql$, given, c.files, c.documents) using files;

    execute format($sql$
        with given as materialized (%1$s)
        insert into %2$s as f (uri, %4$s, status)
        select uri, %4$s,
               -- Another run may have stored another version of it meanwhile.
               case when digest <> (select d.digest from %3$s as d where d.uri = given.uri)
                   then 'due' else status end
        from given order by uri
        on conflict (uri) do update
        set (%4$s, status) = (select %4$s, status from (select excluded.*) as new),
            removed = case when f.uri in (select uri from given where restores) then '{}'
                           else f.removed end
    $sql$, given, c.files, c.documents,
        'path, location, uri_prefix, sha256, size, modified, recipe, reader_version, validators, '
        'led_to, failed') using files;
end $$;

-- Deletes documents of files, and then files that are left with none.
create or replace function ragsql._prune(
    c ragsql._collections, uris text[], file_uris text[], out deleted bigint
)
language plpgsql as $$
begin
    execute format('select from %s where uri = any($1) order by uri for update', c.files)
        using file_uris;
    execute format($sql$
        delete from %1$s where id in (
            select id from %1$s where uri = any($1) and file_uri is not null
            order by uri for update)
    $sql$, c.documents) using uris;
    get diagnostics deleted = row_count;
    execute format($sql$
        delete from %s as f
        where uri = any($1) and not exists (select from %s where file_uri = f.uri)
    $sql$, c.files, c.documents) using file_uris;
end $$;
