-- The paths that a collection remembers. Each owns its files, and they own their documents.

-- It changes whenever a path comes or goes, or gets other flags. With no paths, it is empty.
create or replace function ragsql._paths_revision(c ragsql._collections, out revision text)
language plpgsql stable set search_path from current as $$
begin
    execute format($sql$
        select coalesce(encode(sha256(convert_to(
            array_agg((location, flags, inherits, is_mirror) order by location)::text, 'utf8')),
            'hex'), '')
        from %s
    $sql$, c.paths) into revision;
end $$;

create or replace function ragsql._list_paths(c ragsql._collections)
returns table (path ragsql._paths, revision text)
language plpgsql stable set search_path from current as $$
begin
    perform _writable(c.name);
    return query execute format('select p::_paths, $1 from %s as p order by location', c.paths)
        using _paths_revision(c);
end $$;

-- Whether a run's plan still holds: the paths are as it found them, and no other run has stored the
-- files that are new to it. If so, that stays true until the transaction ends.
create or replace function ragsql._claim_paths(
    c ragsql._collections, revision text, files jsonb[], out holds boolean
)
language plpgsql set search_path from current as $$
begin
    execute format('lock table %s in share row exclusive mode', c.paths);
    execute format('select not exists (select from %s where uri = any($1))', c.files)
    into holds using array(
        select file ->> 'uri' from unnest(files) as batch, jsonb_array_elements(batch) as file
        where file ->> 'stored_uri' is null);
    holds := holds and revision = _paths_revision(c);
end $$;

-- Makes a run's changes, and returns how many documents it pruned. Given the `revision` that the
-- run has seen, it does nothing and returns null if the run's plan no longer holds.
create or replace function ragsql._update_paths(
    c ragsql._collections,
    revision text default null,
    paths jsonb default '[]',  -- The rows of those that are new, or are set up differently.
    pruned_documents text[] default '{}',
    pruned_files text[] default '{}',
    files jsonb[] default '{}',  -- Batches, as ragsql._save_files takes them.
    dropped_paths bytea[] default '{}',  -- Their files and documents go with them.
    out pruned bigint
)
language plpgsql set search_path from current as $$
begin
    if revision is not null and not _claim_paths(c, revision, files) then
        return;
    end if;
    -- Even a statement that changes no path would wait for another run's claim.
    if paths <> '[]' then
        execute format($sql$
            insert into %s select * from jsonb_populate_recordset(null::_paths, $1)
            order by location
            on conflict (location) do update
            set (flags, inherits, is_mirror, former, unknown_before, machine) = (
                excluded.flags, excluded.inherits, excluded.is_mirror, excluded.former,
                excluded.unknown_before, excluded.machine)
        $sql$, c.paths) using paths;
    end if;
    pruned := case when pruned_documents || pruned_files = '{}' then 0
                   else _prune(_still_writing(c), pruned_documents, pruned_files) end;
    perform _save_files(c, batch) from unnest(files) as batch;
    if dropped_paths <> '{}' then
        execute format('delete from %s where location = any($1)', c.paths) using dropped_paths;
    end if;
end $$;

-- Stores how a run of these paths went. It leaves their flags, which another may have changed.
-- A null `settled_size` is counted anew. `stale` says, by uri, why a document may differ from its
-- file or, with a null, that it doesn't.
create or replace function ragsql._note_run(c ragsql._collections, paths jsonb, stale jsonb)
returns void
language plpgsql set search_path from current as $$
begin
    execute format($sql$
        update %1$s as p
        set (ran_at, machine, unknown_before, failed, skipped, excluded, settled_size) = (
            now(), given.machine, given.unknown_before, given.failed, given.skipped, given.excluded,
            coalesce(given.settled_size, (
                select count(*) from %2$s as f join %3$s as d on d.file_uri = f.uri
                where f.status in ('new', 'due', 'read') and f.path = p.location)))
        from jsonb_populate_recordset(null::_paths, $1) as given
        where p.location = given.location
    $sql$, c.paths, c.files, c.documents) using paths;
    if stale <> '{}' then
        execute format($sql$
            update %1$s set stale_reason = $1 ->> uri where id in (
                select id from %1$s
                where uri = any(array(select jsonb_object_keys($1))) and file_uri is not null
                order by uri for no key update)
        $sql$, c.documents) using stale;
    end if;
end $$;
