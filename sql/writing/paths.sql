-- The paths that a collection remembers. Each owns its files, and they own their documents.

create or replace function ragsql._list_paths(c ragsql._collections) returns setof ragsql._paths
language plpgsql stable set search_path from current as $$
begin
    perform _writable(c.name);
    return query execute format('select * from %s order by location', c.paths);
end $$;

-- It changes whenever a path comes or goes, or gets other flags.
create or replace function ragsql._paths_revision(c ragsql._collections, out revision text)
language plpgsql stable set search_path from current as $$
begin
    perform _writable(c.name);
    execute format($sql$
        select encode(sha256(convert_to(array(
            select (location, flags, inherits, is_mirror) from %s order by location)::text, 'utf8')),
            'hex')
    $sql$, c.paths) into revision;
end $$;

-- Whether a run's plan still holds: the paths are as it found them, and no other run has stored the
-- files that are `new` to it. If so, that stays true until the transaction ends.
create or replace function ragsql._claim_paths(
    c ragsql._collections, revision text, new text[], out holds boolean
)
language plpgsql set search_path from current as $$
begin
    execute format('lock table %s in share row exclusive mode', c.paths);
    execute format('select not exists (select from %s where uri = any($1))', c.files)
        into holds using new;
    holds := holds and revision = _paths_revision(c);
end $$;

-- Stores how some paths are set up. They come as a JSON array of rows.
create or replace function ragsql._save_paths(c ragsql._collections, paths jsonb) returns void
language plpgsql set search_path from current as $$
begin
    execute format($sql$
        insert into %s select * from jsonb_populate_recordset(null::_paths, $1) order by location
        on conflict (location) do update
        set (flags, inherits, is_mirror, former, unknown_before, machine) = (
            excluded.flags, excluded.inherits, excluded.is_mirror, excluded.former,
            excluded.unknown_before, excluded.machine)
    $sql$, c.paths) using paths;
end $$;

-- Stores how a run of these paths went. It leaves their flags, which another may have changed.
-- A null `settled_size` is counted anew.
create or replace function ragsql._note_run(c ragsql._collections, paths jsonb) returns void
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
end $$;

-- Their files and documents go with them.
create or replace function ragsql._drop_paths(c ragsql._collections, locations bytea[])
returns void
language plpgsql as $$
begin
    execute format('delete from %s where location = any($1)', c.paths) using locations;
end $$;
