-- The paths that a collection remembers. Each owns its files, and they own their documents.

create or replace function ragsql._list_paths(c ragsql._collections) returns setof ragsql._paths
language plpgsql stable set search_path from current as $$
begin
    perform _writable(c.name);
    return query execute format('select * from %s order by location', c.paths);
end $$;

-- Stores how some paths are set up. They come as a JSON array of rows.
create or replace function ragsql._save_paths(c ragsql._collections, paths jsonb) returns void
language plpgsql set search_path from current as $$
begin
    execute format($sql$
        insert into %s select * from jsonb_populate_recordset(null::_paths, $1) order by location
        on conflict (location) do update set (flags, inherits, is_mirror, unknown_before, machine) =
            (excluded.flags, excluded.inherits, excluded.is_mirror, excluded.unknown_before,
             excluded.machine)
    $sql$, c.paths) using paths;
end $$;

-- Stores how a run of these paths went. It leaves their flags, which another may have changed.
create or replace function ragsql._note_run(c ragsql._collections, paths jsonb) returns void
language plpgsql set search_path from current as $$
begin
    execute format($sql$
        update %1$s as p
        set (ran_at, machine, unknown_before, failed, skipped) =
            (now(), given.machine, given.unknown_before, given.failed, given.skipped)
        from jsonb_populate_recordset(null::_paths, $1) as given
        where p.location = given.location
    $sql$, c.paths) using paths;
end $$;

-- Their files and documents go with them.
create or replace function ragsql._drop_paths(c ragsql._collections, locations bytea[])
returns void
language plpgsql as $$
begin
    execute format('delete from %s where location = any($1)', c.paths) using locations;
end $$;
