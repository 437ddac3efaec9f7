-- breaking: yes
-- functions: 3c7fb5b1e1602be5

alter table ragsql._collections
add column paths text generated always as ('ragsql._paths_' || id::text) stored,
add column files text generated always as ('ragsql._files_' || id::text) stored;

-- The folders, files and web addresses that were named to an ingest. Only writers may read these
-- rows, since they name what was kept out.
create table ragsql._paths (
    location bytea not null,  -- bytes, as a file's name need not be text
    flags jsonb not null,  -- those given to this path itself
    inherits boolean not null default true,  -- whether those of the paths above it hold too
    is_mirror boolean not null default false,
    former jsonb not null default '[]',  -- the locations that a mirror has taken over
    unknown_before timestamptz,  -- runs until then had flags that nobody wrote down
    stored_by name,  -- the role that last set it up, or null for the schema's owner
    machine text,
    ran_at timestamptz,
    settled_size bigint,  -- its documents after the last whole run that held nothing back
    failed jsonb not null default '[]',  -- these three are the last run's
    skipped jsonb not null default '[]',
    excluded jsonb not null default '{}'  -- each place's way, by what tells it after a rename
);

-- The files and web pages of those paths. One file may give many documents, each at a "place":
-- what its uri has after the file's, such as '', '/inner.md' or '#17'.
create table ragsql._files (
    uri text collate "C" not null,
    path bytea not null,  -- its owner
    location bytea,  -- null for a web page
    uri_prefix text,  -- the part of the uri that was given, and is no file's name
    status text not null check (status in ('new', 'due', 'read')),  -- due: to be read again
    sha256 bytea,  -- from here on, as of its last reading
    size bigint,
    modified timestamptz,
    recipe bytea,  -- a digest of the flags that it was read with
    reader_version integer not null default 0,
    validators jsonb not null default '{}',  -- the headers that ask a server if it has changed
    led_to text,  -- where a web page redirected to
    failed jsonb not null default '{}',  -- why, for each place that could not be read
    removed text[] not null default '{}'  -- the places whose documents a user has deleted
);

alter table ragsql._paths replica identity full;
alter table ragsql._files replica identity full;

alter table ragsql._documents add column stale_reason text;  -- why it may differ from its file

-- Any writer can store a path. So that none can have another role read a folder for it, each
-- path is signed. This is here, and not among the functions, since the tables below need it.
create function ragsql._sign_path() returns trigger
language plpgsql as $$
begin
    new.stored_by := case when not ragsql._is_owner() then current_user end;
    return new;
end $$;

-- The digest that ingest makes of these flags and no others. A container's covers more flags.
create function ragsql._recipe(metadata jsonb, ocr boolean, f ragsql._files) returns bytea
language plpgsql immutable as $$
begin
    return sha256(convert_to(format(
        '[{%s}, "None", %s%s]',
        (select string_agg(format('%s: %s', to_json(key), value), ', ' order by key collate "C")
         from jsonb_each(metadata)),
        ocr::text,
        case when f.location is null or f.uri ~* '(\.(zip|tar(\.\w+)?|t[gbx]z2?|mbx|eml|msg)|\mmbox)$'
            then ', [], [], false' end), 'utf8'));
end $$;

do $$
declare
    c record;
    g record;
begin
    for c in select * from ragsql._collections loop
        execute format($sql$
            create table _paths_%1$s (primary key (location)) inherits (_paths);
            create trigger signed before insert or update of location, flags, inherits
                on _paths_%1$s for each row execute function _sign_path();
            create table _files_%1$s (
                primary key (uri), foreign key (path) references _paths_%1$s on delete cascade
            ) inherits (_files);
            create index on _files_%1$s (status, path);
        $sql$, c.id);
        perform ragsql._make_private(c.paths), ragsql._make_private(c.files);
        for g in
            select *, bool_or(privilege = 'INSERT') over (partition by grantee) as writes
            from ragsql._grants(c.jobs) with ordinality order by ordinality
        loop
            execute format('grant %s on %s to %s', g.privilege,
                           concat_ws(', ', c.files, case when g.writes then c.paths end), g.grantee);
        end loop;

        -- Which paths were named is not known. Each topmost folder with a stored file stands for
        -- one, or the file does if it is alone. Latin-1 lets any bytes be handled as text.
        execute format($sql$
            with stored as (
                select file_uri as uri, (array_agg(file_path))[1] as location,
                       (array_agg(source_digest) filter (where length(source_digest) >= 64))[1]
                           as digest,
                       coalesce(max(case when not metadata ? 'modified'
                                    then facets ->> 'modified' end::timestamptz),
                                max(updated_at)) as modified,
                       max(max(updated_at)) over () as last_run
                from %1$s where file_uri is not null
                group by file_uri
            ), page as (
                select *, convert_from(digest, 'utf8')::jsonb as stamp,
                       convert_to(coalesce(convert_from(digest, 'utf8')::jsonb ->> 'named', uri),
                                  'utf8') as path
                from stored where location is null
            ), file as (
                select stored.*, left(place, -length(name)) as folder,
                       case when spelt = raw then null
                            when right(spelt, length(name)) = name then left(spelt, -length(name))
                            else regexp_replace(spelt, '[^/]*$', '') end as prefix
                from stored,
                     convert_from(convert_to(uri, 'utf8'), 'latin1') as spelt,
                     convert_from(location, 'latin1') as raw,
                     translate(raw, case when raw !~ '^/' then '\' else '' end, '/') as place,
                     split_part(place, '/', -1) as name
                where location is not null
            ), folder as (
                select folder, mode() within group (order by prefix) as prefix, count(*) as files,
                       (array_agg(location))[1] as first_file
                from file group by folder
            ), rooted as (
                select distinct on (f.folder) f.*, root.folder as root, root.prefix as root_prefix
                from folder as f
                cross join generate_series(1, length(f.folder)) as i
                join folder as root on root.folder = left(f.folder, i)
                where root.prefix || substr(f.folder, i + 1) is not distinct from f.prefix
                order by f.folder, i
            ), owned as (
                select folder,
                       not exists (select from generate_series(1, length(root) - 1) as i
                                   where left(root, i) in (select folder from folder)) as inherits,
                       convert_from(convert_to(root_prefix, 'latin1'), 'utf8') as uri_prefix,
                       case when sum(files) over (partition by root) = 1 then first_file
                            else convert_to(regexp_replace(root, '(?<=[^:])/$', ''), 'latin1')
                       end as path
                from rooted
            ), paths as (
                insert into %2$s (location, flags, inherits, unknown_before, ran_at)
                select distinct on (path) path,
                       jsonb_strip_nulls(jsonb_build_object('uri_prefix', uri_prefix)), inherits,
                       last_run, last_run
                from (select path, uri_prefix, inherits, last_run from file join owned using (folder)
                      union all select path, null, true, last_run from page) as named
            )
            insert into %3$s (
                uri, path, location, uri_prefix, status, sha256, recipe, modified)
            select uri, path, location, case when uri ^@ uri_prefix then uri_prefix end, 'due',
                   substr(digest, 33), substr(digest, 1, 32), modified
            from file join owned using (folder)
            union all
            select uri, path, null, null, 'due', decode(stamp ->> 'content', 'hex'),
                   decode(stamp ->> 'recipe', 'hex'), modified
            from page
        $sql$, c.documents, c.paths, c.files);

        -- --meta and --ocr are recovered where some of the metadata that all of a path's documents
        -- share gives a file's digest. A file with no digest is presumed to have had all of that,
        -- unless it was read as records. An ingest asks before it reads a file with other flags.
        execute format($sql$
            with document as (
                select f.path, d.metadata, count(*) over (partition by f.path) as siblings
                from %1$s as d join %3$s as f on f.uri = d.file_uri
            ), shared as (
                select path, key, value, row_number() over (partition by path order by key) as i,
                       least(count(*) over (partition by path), 10)::integer as keys
                from document, jsonb_each(metadata)
                group by path, key, value having count(*) = min(siblings)
            ), subset as (
                select path, jsonb_object_agg(key, value) as metadata
                from shared, generate_series(1, (1 << keys) - 1) as bits
                where i <= keys and bits >> (i::integer - 1) & 1 = 1
                group by path, bits
                union all select location, '{}' from %2$s
            ), recovered as (
                select distinct on (path) path, metadata, ocr
                from subset cross join unnest('{true, false}'::boolean[]) as ocr
                join (select distinct on (path, recipe) path, f::_files from %3$s as f) as kinds
                    using (path)
                where (f).recipe = _recipe(metadata, ocr, f)
                order by path, length(metadata::text) desc
            ), paths as (
                update %2$s set flags = flags || jsonb_strip_nulls(jsonb_build_object(
                    'metadata', nullif(metadata, '{}'), 'ocr', case when not ocr then 'off' end))
                from recovered where location = path
            )
            update %3$s as f set recipe = _recipe(coalesce(r.metadata, s.metadata, '{}'),
                                                  coalesce(r.ocr, true), f::_files)
            from %2$s as p
            left join recovered as r on r.path = p.location
            left join (select path, jsonb_object_agg(key, value) as metadata from shared
                       group by path) as s on s.path = p.location
            where f.path = p.location and f.recipe is null and not (
                f.uri ~* '\.(csv|tsv|jsonl?|ndjson)(\.gz)?$'
                and not exists (select from %1$s where uri = f.uri))
        $sql$, c.documents, c.paths, c.files);

        execute format($sql$
            update %1$s set source_digest = null where file_uri is not null;
            alter table %1$s add foreign key (file_uri) references %2$s on delete cascade;

            -- Version 0.1 gave each chunk a copy of its text.
            update %3$s as k
            set start = strpos(p.content, k.own_text), size = length(k.own_text), own_text = null
            from %4$s as p
            where k.size is null and p.id = k.parent_id and strpos(p.content, k.own_text) > 0;
        $sql$, c.documents, c.files, c.chunks, c.parents);
    end loop;
end $$;

drop function if exists
ragsql._add_title_parents, ragsql._claim_jobs, ragsql._delete_file_documents,
ragsql._file_documents, ragsql._finish_file, ragsql._link, ragsql._list_documents,
ragsql._move_files, ragsql._put, ragsql._recipe;

alter table ragsql._documents drop column file_path;
alter table ragsql._documents rename source_digest to put_digest;  -- of the text that SQL was given
