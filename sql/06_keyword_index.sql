-- Keeping the postings and the statistics of BM25 in step with the chunks.

-- BM25's term-frequency factor, with k1 = 1.2 and b = 0.75.
create or replace function ragsql._saturation(frequency float8, length float8, mean_length float8)
returns float8
language sql immutable parallel safe
return frequency * 2.2::float8
/ (frequency + 1.2::float8 * (0.25::float8 + 0.75::float8 * length / mean_length));

create or replace function ragsql._idf(holders float8, chunks float8) returns float8
language sql immutable parallel safe
return ln(1::float8 + (chunks - holders + 0.5::float8) / (holders + 0.5::float8));

create or replace function ragsql._size(
    c ragsql._collections, out chunks float8, out mean_length float8
)
language plpgsql stable as $$
begin
    execute format($sql$
        select coalesce(sum(chunks), 0), greatest(sum(length) / nullif(sum(chunks), 0), 1) from %s
    $sql$, c.totals) into chunks, mean_length;
end $$;

create or replace function ragsql._index_added_chunks() returns trigger
language plpgsql set search_path from current set work_mem = '64MB' set jit = off as $$
declare
    c _collections;
begin
    select * into c from _readable_collections where id = tg_argv[0]::integer;
    execute format($sql$
        insert into %s select count(*), sum(length), 0 from changed having count(*) > 0
    $sql$, c.totals);
    -- An impact goes stale as the mean length moves. It only picks the chunks to score exactly.
    execute format($sql$
        with added as (
            insert into %s (term, impact, size, chunk_ids)
            select lexeme collate "C", round(_saturation(cardinality(positions), length, $1) * 16),
                   count(*), array_agg(id)
            from changed, unnest(lexemes)
            group by 1, 2
            order by 1
            returning term, size
        )
        insert into %s select term, sum(size) from added group by term order by term
    $sql$, c.postings, c.terms) using (_size(c)).mean_length;
    return null;
end $$;

-- The postings keep a removed chunk until ragsql._tidy, and a search passes over it.
create or replace function ragsql._unindex_removed_chunks() returns trigger
language plpgsql set search_path from current set enable_seqscan = off set jit = off as $$
declare
    c _collections;
begin
    select * into c from _readable_collections where id = tg_argv[0]::integer;
    execute format($sql$
        insert into %s select -count(*), -sum(length), count(*) from changed having count(*) > 0;
        insert into %s select unnest(tsvector_to_array(lexemes)), -count(*) from changed group by 1;
        delete from %s where chunk_id = any(array(select id from changed));
    $sql$, c.totals, c.terms, c.vectors);
    return null;
end $$;

-- Merges what the writes have appended, once there are `writes` of them. No sum changes.
create or replace function ragsql._tidy(collection text, writes integer) returns boolean
language plpgsql set search_path from current set work_mem = '64MB' set jit = off as $$
declare
    c constant _collections := _writable(collection);
    is_due boolean;
    is_stale boolean;
    crowded text[];
begin
    if not pg_try_advisory_xact_lock(c.terms::regclass::oid::integer, 0) then
        return false;
    end if;
    execute format('select count(*) >= $1, sum(removed) * 4 > sum(chunks) from %s', c.totals)
        into is_due, is_stale using writes;
    if (is_due or is_stale) is not true then
        return false;
    end if;

    execute format($sql$
        with gone as (delete from %1$s returning *)
        insert into %1$s select sum(chunks), sum(length), case when $1 then 0 else sum(removed) end
        from gone
    $sql$, c.totals) using is_stale;

    execute format($sql$
        select array(select term from %s group by term having count(*) >= 4 or sum(chunks) = 0)
    $sql$, c.terms) into crowded;
    execute format($sql$
        with gone as (delete from %1$s where term in (select unnest($1)) returning *)
        insert into %1$s select term, sum(chunks) from gone group by term having sum(chunks) <> 0
    $sql$, c.terms) using crowded;

    -- Lists merge with others of about their size, so that an id is rewritten only a few times.
    execute format($sql$
        with alike as (
            select array_agg(ctid) as lists from %1$s
            where $2 or term in (select unnest($1))
            group by term, impact, floor(ln(size + 16) / ln(16))
            having $2 or count(*) > 1
        ), gone as (
            delete from %1$s where ctid = any(array(select unnest(lists) from alike)) returning *
        )
        insert into %1$s (term, impact, size, chunk_ids)
        select term, impact, count(*), array_agg(id)
        from (select term, impact, unnest(chunk_ids) as id from gone) as posting
        %2$s
        group by term, impact
        order by term
    $sql$, c.postings, case when is_stale then format('join %s using (id)', c.chunks) end)
    using crowded, is_stale;
    return true;
end $$;
