-- What `ragsql doctor` asks about a collection, and what its upkeep needs to know.

-- A statement for each index that is missing or invalid, which mends it.
create or replace function ragsql._index_repairs(c ragsql._collections) returns setof text
language plpgsql stable set search_path from current as $$
begin
    return query
        with present as (
            select i.relname, x.indisvalid, am.amname
            from pg_index as x
            join pg_class as i on i.oid = x.indexrelid
            join pg_am as am on am.oid = i.relam
            where x.indrelid in (c.vectors::regclass, c.parents::regclass)
        )
        select format('REINDEX INDEX ragsql.%I', relname) from present where not indisvalid
        union all
        select format('SELECT ragsql._index_vectors(%L, %s)', c.vectors, c.dimensions)
        where 'hnsw' not in (select amname from present)
        union all
        select format('CREATE INDEX ON %s USING gin (lexemes)', c.parents)
        where 'gin' not in (select amname from present);
end $$;

-- Where what is derived disagrees with the chunks, as of one snapshot. A reindex mends them all.
-- The deep checks read every chunk's terms.
create or replace function ragsql._inconsistencies(c ragsql._collections, is_deep boolean)
returns table (problem text, instances bigint)
language plpgsql stable set search_path from current set jit = off set work_mem = '64MB' as $$
declare
    tables constant text := format($sql$
        with documents as not materialized (table %s), chunks as not materialized (table %s),
             vectors as not materialized (table %s), terms as (table %s), postings as (table %s),
             totals as (table %s), jobs as (table %s), upkeep as (table %s)
    $sql$, c.documents, c.chunks, c.vectors, c.terms, c.postings, c.totals, c.jobs, c.upkeep);
    faults text;
begin
    if row_security_active(c.documents) and not has_table_privilege(c.documents, 'insert') then
        perform _writable(c.name) where is_deep;  -- It would not see all the chunks.
        return;
    end if;
    for problem, faults in select checks.problem, checks.faults from (values
        (false, 'vectors of chunks that are gone', $sql$
            select from vectors where not exists (select from chunks where id = chunk_id)
        $sql$),
        (true, 'chunks that lack their vector', $sql$
            select from chunks as k join documents as d on d.id = k.document_id
            where d.digest is not null and not exists (select from vectors where chunk_id = k.id)
        $sql$),
        (true, 'waiting documents that no worker would find', $sql$
            select from documents as d
            where digest is null and interim = 0
                and not exists (select from jobs where revision = d.revision)
        $sql$),
        (true, 'wrong totals', $sql$
            select count(*), coalesce(sum(length), 0) from chunks
            except select coalesce(sum(chunks), 0), coalesce(sum(length), 0) from totals
        $sql$),
        (true, 'terms with a wrong count', $sql$
            select from (
                select term, chunks from terms
                union all select unnest(tsvector_to_array(lexemes)), -1 from chunks
            ) as counted
            group by term having sum(chunks) <> 0
        $sql$),
        -- Each term's ids must cancel out. Halfway through a reindex, some are left over.
        (true, 'terms with wrong postings', $sql$
            select from (
                select term, id, 1 as sign
                from (select term, unnest(chunk_ids) as id from postings) as posting
                join chunks using (id)
                union all select unnest(tsvector_to_array(lexemes)), id, -1 from chunks
            ) as counted
            where (select reindexed_to is null from upkeep)
            group by term having sum(sign) <> 0 or sum(sign * hashint8(id)::bigint) <> 0
        $sql$)
    ) as checks(is_slow, problem, faults) where is_deep or not is_slow
    loop
        execute format('%s select count(*) from (%s) as faults', tables, faults) into instances;
        if instances > 0 then
            return next;
        end if;
    end loop;
end $$;

create or replace function ragsql._needs_reindex(c ragsql._collections, out is_due boolean)
language plpgsql stable set search_path from current as $$
begin
    execute format($sql$
        select terms_version < _terms_version() or num_nonnulls(reindexed_to, told_to) > 0 from %s
    $sql$, c.upkeep) into is_due;
end $$;

create or replace function ragsql._changes_waiting(c ragsql._collections, out changes bigint)
language plpgsql stable set search_path from current as $$
begin
    if c.follows is not null then
        execute format('select count(*) from %s', _source_object(c, 'backlog')) into changes;
    end if;
end $$;

-- All that a client asks about a collection's state. Two parts read whole tables, and so are
-- empty unless their arguments are given.
create or replace function ragsql._health(
    c ragsql._collections,
    is_deep boolean default null,
    newest_reader integer default null,
    newest_chunker integer default null,
    out index_repairs text[],
    out inconsistencies jsonb,  -- How many of each. It needs `is_deep`.
    out outdated jsonb,  -- The finished documents that are not of the newest versions.
    out needs_reindex boolean,
    out waiting bigint,
    out failed bigint,
    out first_failure text,
    out followed_table text,  -- Null if there is none, or if the collection is closed.
    out has_row_security boolean,
    out follow_again text,
    out table_problem jsonb,  -- As ragsql._source_problem gives it.
    out differences bigint,  -- From the table. It needs `is_deep` to be true.
    out sees_every_row boolean,
    out is_backfilling boolean,
    out row_estimate bigint
)
language plpgsql stable set search_path from current as $$
declare
    followed constant regclass := _source(c);
begin
    index_repairs := array(select _index_repairs(c));
    needs_reindex := _needs_reindex(c);
    select coalesce(jsonb_object_agg(problem, instances), '{}') into inconsistencies
    from _inconsistencies(c, is_deep) where is_deep is not null;

    execute format($sql$
        select coalesce(jsonb_agg(d), '[]')
        from (select uri, file_uri, reader_version, chunker_version, %s as had_parts from %s as d
              where digest is not null and (reader_version < $1 or chunker_version < $2)) as d
    $sql$, _had_parts_test(c), c.documents) into outdated using newest_reader, newest_chunker;

    execute format($sql$
        select count(*) - count(j.error), count(j.error), min(d.uri || ': ' || j.error)
        from %s as j join %s as d on d.id = j.document_id and d.revision = j.revision
        where d.digest is null
    $sql$, c.jobs, c.documents) into waiting, failed, first_failure;
    waiting := greatest(waiting, _changes_waiting(c));

    select followed, relrowsecurity into followed_table, has_row_security
    from pg_class where oid = followed;
    select to_jsonb(p) into table_problem from _source_problem(c) as p where problem is not null;
    differences := case when is_deep then _differences(c) end;
    follow_again := case when differences > 0 then _follow_again(c) end;
    sees_every_row := _sees_every_row(c, _source_facts(c));
    select coalesce(sum(greatest(reltuples, pg_stat_get_live_tuples(oid))), 0) into row_estimate
    from pg_class
    where relkind = 'r'
        and oid = any(followed || array(select relid from pg_partition_tree(followed)));
    execute format('select backfill is not null from %s', c.upkeep) into is_backfilling;
end $$;

-- A collection's row in ragsql.collection_status. It is all null while its tables are locked, and
-- for a role that may not read the table that it follows.
create or replace function ragsql._state(
    c ragsql._collections,
    out waiting bigint, out failed bigint, out oldest_waiting text, out waiting_since timestamptz,
    out chunks bigint, out bytes bigint, out worker_ran_at timestamptz, out is_backfilling boolean
)
language plpgsql stable set search_path from current set lock_timeout = '1s' as $$
begin
    if c.follows is not null and not (_source_facts(c)).may_read then
        return;
    end if;
    execute format($sql$
        with pending as (
            select d.id, d.uri, d.fingerprint, d.put_digest, d.interim, d.updated_at, j.error
            from %s as j join %s as d on d.id = j.document_id and d.revision = j.revision
        )
        select (select count(*) from pending where error is null),
               (select count(*) from pending where error is not null),
               (select uri from pending as d where error is null and %s
                order by updated_at, uri limit 1),
               (select min(updated_at) from pending where error is null),
               worked_at, backfill is not null
        from %s
    $sql$, c.jobs, c.documents, coalesce((_quiet_scope(c)).on_document, 'false'), c.upkeep)
    into waiting, failed, oldest_waiting, waiting_since, worker_ran_at, is_backfilling;
    waiting := greatest(waiting, _changes_waiting(c));  -- A change may be of a row that has a job.
    chunks := (_size(c)).chunks;
    select sum(pg_total_relation_size(to_regclass(t))) into bytes
    from unnest(_tables(c) || c.next_vectors) as t;
    -- Undoing the block frees its locks, so a thousand collections take no more than one does.
    raise using errcode = 'no_data_found';
exception when no_data_found or lock_not_available or insufficient_privilege then
    return;
end $$;

create or replace function ragsql._problem(c ragsql._collections, out said text)
language plpgsql stable set search_path from current set lock_timeout = '1s' as $$
begin
    select problem || '. ' || fix into said from _source_problem(c);
    raise using errcode = 'no_data_found';
exception when no_data_found or lock_not_available then
    return;
end $$;

create or replace view ragsql.collection_status with (security_barrier) as
select
    c.name as collection,
    s.*,
    case
        when c.follows is not null then ragsql._problem(row(c.*)::ragsql._collections)
    end as problem
from ragsql._readable_collections as c,
    ragsql._state(row(c.*)::ragsql._collections) as s;
comment on view ragsql.collection_status is
'For each collection that the role may read: its backlog, its size, and when a worker last ran.';
