-- The queue of documents that wait for a worker. A job names one revision of one document.

-- The two below let a worker see where jobs have come without touching any collection's tables.
-- PostgreSQL's counters lag by some seconds and are lost in a crash, so they are only hints.
create or replace function ragsql._rows_inserted() returns bigint
language sql stable
return (
    select pg_stat_get_db_tuples_inserted(d.oid) from pg_database as d
    where d.datname = current_database()
);

create or replace function ragsql._writable_collections()
returns table (number integer, name text, jobs_inserted bigint)
language plpgsql stable set search_path from current as $$
begin
    return query
        select c.id, c.name, pg_stat_get_tuples_inserted(to_regclass(c.jobs)) + case
            when c.follows is null then 0 else pg_stat_get_tuples_inserted(to_regclass(c.changes))
        end
        from _readable_collections as c
        where has_table_privilege(to_regclass(c.documents), 'insert');
end $$;

-- The database's count of inserted rows and, unless that is still `before`, the collections.
create or replace function ragsql._poll(
    before bigint, out rows_inserted bigint, out collections jsonb
)
language plpgsql stable set search_path from current as $$
begin
    if current_setting('transaction_read_only')::boolean then
        raise exception 'a worker can''t run on a read-only connection'
            using errcode = 'read_only_sql_transaction';
    end if;
    rows_inserted := _rows_inserted();
    if rows_inserted is distinct from before then
        select coalesce(jsonb_object_agg(number, w), '{}') into collections
        from _writable_collections() as w;
    end if;
end $$;

-- Gives these documents a job, to be read and cut again from their stored text. One that readers
-- made of a row needs that row's parts, and is left as it is if the role can't get them.
create or replace function ragsql._requeue(c ragsql._collections, uris text[]) returns void
language plpgsql set search_path from current set jit = off as $$
declare
    f constant record := _source_facts(c);
begin
    execute format($sql$
        insert into %1$s (revision, document_id, parts)
        select d.revision, d.id, _row_parts(r.present)
        from %2$s as d left join lateral (
            select row(one.*)::_change as present, true as is_found from (%4$s) as one
            where %3$s and _row_digest(row(one.*)::_change) = d.put_digest offset 0
        ) as r on true
        where d.uri = any($1) and d.interim = 0 and d.file_uri is null
            and (r.is_found or (%3$s) is not true)
        order by d.revision
        on conflict do nothing
    $sql$, c.jobs, c.documents, _had_parts_test(c), case
        when f.fault is null and _sees_every_row(c, f) then _present_sql(c, 'd.uri')
        else 'select (null::_change).* where false' end) using uris;
end $$;

-- Notes that a worker is here, unless that was done within `lately`, and says if there are jobs.
-- The documents that it finds `outdated` get one.
create or replace function ragsql._check_in(
    c ragsql._collections, lately interval, outdated text[] default null, out has_jobs boolean
)
language plpgsql set search_path from current as $$
declare
    f record;
begin
    perform _writable(c.name);
    perform _retire_unread() where _is_owner();
    perform _requeue(c, outdated) where outdated is not null;
    execute format($sql$
        update %1$s set worked_at = clock_timestamp()
        where generation = (
            select generation from %1$s where (now() - worked_at < $1) is not true
            for no key update skip locked)
    $sql$, c.upkeep) using lately;
    execute format($sql$
        select exists (select from %s where tried_at is distinct from 'infinity')
    $sql$, c.jobs) into has_jobs;
    if c.follows is null then
        return;
    end if;
    f := _source_facts(c);
    if not has_jobs then
        perform _rebind(c.id);
        execute format($sql$
            select backfill is not null or exists (table %s) or $1 and exists (table %s) from %s
        $sql$, c.changes, c.documents, c.upkeep) into has_jobs using _is_orphaned(c) is true;
        has_jobs := has_jobs or _sees_every_row(c, f) and _is_sweep_due(c, honours_backoff => true);
    end if;
    perform _warn_of_problem(c)  -- It says what it can't mend.
    where f.source is not null and (f.fault is not null or not _sees_every_row(c, f));
end $$;

-- How long a job rests after it has failed: 4 seconds, then 16, and so on up to an hour.
create or replace function ragsql._backoff(attempts integer) returns interval
language sql immutable parallel safe
return least(4 ^ least(attempts, 6), 3600) * interval '1 second';

-- The first free jobs after a revision, with their documents: up to `size` of them, and fewer if
-- they are long. They stay locked until the transaction ends, so a killed worker frees them at
-- once. One whose document has been replaced or deleted since is dropped, and has no uri. A job
-- that was tried at infinity has failed for good.
create or replace function ragsql._claim_jobs(
    c ragsql._collections, after bigint, size integer, honours_backoff boolean
) returns table (
    revision bigint, uri text, title text, metadata text, content text, is_new boolean,
    formats text[], names text[], texts text[], files bytea[]  -- Of its parts, if it has any.
)
language plpgsql set search_path from current set enable_seqscan = off set jit = off as $$
declare
    enough_bytes constant integer := 50000;
begin
    perform _writable(c.name);
    return query execute format($sql$
        with claimed as (
            select j.revision, d.uri, d.title, d.metadata, d.content, d.id = j.revision as is_new,
                   j.parts, sum(octet_length(d.content) + _parts_size(j.parts)) over (
                       order by j.revision rows unbounded preceding exclude current row)
                       as bytes_before
            from (
                select revision, document_id, parts from %1$s
                where revision > $1 and (tried_at is null or tried_at < case
                    when $3 then now() - _backoff(attempts) else 'infinity' end)
                order by revision limit $2 for update skip locked
            ) as j
            left join lateral (
                select * from %2$s where id = j.document_id and revision = j.revision offset 0
            ) as d on true
        ), dropped as (
            delete from %1$s
            where revision = any(array(select revision from claimed where uri is null))
        )
        select revision, uri collate "default", title, metadata::text, content, is_new, p.*
        from claimed, lateral (
            select array_agg(format), array_agg(name), array_agg(text), array_agg(bytes)
            from unnest(parts)) as p
        where coalesce(bytes_before, 0) < $4
        order by revision
    $sql$, c.jobs, c.documents) using after, size, honours_backoff, enough_bytes;
end $$;

create or replace function ragsql._fail_job(c ragsql._collections, revision bigint, error text)
returns void
language plpgsql as $$
begin
    execute format($sql$
        update %s set attempts = attempts + 1, error = $2, tried_at = clock_timestamp()
        where revision = $1
    $sql$, c.jobs) using revision, error;
end $$;
