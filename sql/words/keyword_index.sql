-- Keeping the postings and the statistics of BM25 in step with the chunks.

create or replace function ragsql._index_added_chunks() returns trigger
language plpgsql set search_path from current set work_mem = '64MB' set jit = off as $$
declare
    c _collections;
    mean_length float8;
begin
    select * into c from _readable_collections where id = tg_argv[0]::integer;
    execute format($sql$
        insert into %s select count(*), sum(length), 0 from changed having count(*) > 0
    $sql$, c.totals);
    if current_setting('transaction_isolation') = 'serializable' or pg_trigger_depth() > 1 then
        -- Reading the totals would be a conflict with every other writer, or a cost to an app's
        -- write.
        select greatest(avg(length), 1) into mean_length from changed;
    else
        mean_length := (_size(c)).mean_length;
    end if;
    -- An impact goes stale as the mean length moves. It only picks the chunks to score exactly.
    execute format($sql$
        with added as (
            insert into %s (term, impact, size, chunk_ids)
            select lexeme collate "C", _impact(positions, weights, length, $1),
                   count(*), array_agg(id)
            from changed, unnest(lexemes)
            group by 1, 2
            order by 1
            returning term, size
        )
        insert into %s select term, sum(size) from added group by term order by term
    $sql$, c.postings, c.terms) using mean_length;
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

-- Merges what the writes have appended, once there are `writes` of them, and clears out removed
-- chunks once they are that share of the live ones. No sum changes. A term that no chunk holds any
-- more goes with its postings, and one that `forgets` does not put that off.
create or replace function ragsql._tidy(
    c ragsql._collections, writes integer, removed_share float8 default 0.25,
    forgets boolean default false
) returns boolean
language plpgsql set search_path from current set work_mem = '64MB' set jit = off
set enable_seqscan = on as $$
declare
    is_due boolean;
    is_stale boolean;
    crowded text[];
    unheld text[];
begin
    execute format($sql$
        select count(*) >= $1 or $3 and min(chunks) < 0, sum(removed) > $2 * sum(chunks) from %s
    $sql$, c.totals) into is_due, is_stale using writes, removed_share, forgets;
    if (is_due or is_stale) is not true then
        return false;
    elsif not pg_try_advisory_xact_lock(c.terms::regclass::oid::integer, 0) then
        return false;  -- Another is at it.
    end if;

    execute format($sql$
        with gone as (delete from %1$s where true returning *)
        insert into %1$s select sum(chunks), sum(length), case when $1 then 0 else sum(removed) end
        from gone having count(*) > 0
    $sql$, c.totals) using is_stale;

    execute format($sql$
        select array_agg(term), array_agg(term) filter (where holders = 0) from (
            select term, sum(chunks) as holders from %s
            group by term having count(*) >= 4 or sum(chunks) = 0) as merged
    $sql$, c.terms) into crowded, unheld;
    execute format($sql$
        delete from %1$s where term in (select unnest($1))
            and not exists (select from %2$s where id = any(chunk_ids))
    $sql$, c.postings, c.chunks) using unheld;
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

-- Replaces the postings and statistics with a recount of the chunks. It is one statement, so the
-- rows of a concurrent writer are either both deleted and recounted, or neither.
create or replace function ragsql._rebuild_keyword_index(c ragsql._collections) returns void
language plpgsql set search_path from current set work_mem = '64MB' set jit = off as $$
begin
    perform pg_advisory_xact_lock(c.terms::regclass::oid::integer, 0);  -- As ragsql._tidy does.
    execute format($sql$
        with old_totals as (delete from %2$s where true),
        old_postings as (delete from %3$s where true),
        old_terms as (delete from %4$s where true),
        totals as (
            insert into %2$s select count(*), sum(length), 0 from %1$s having count(*) > 0
            returning greatest(length::float8 / chunks, 1) as mean_length
        ), postings as (
            insert into %3$s (term, impact, size, chunk_ids)
            select lexeme collate "C",
                   _impact(positions, weights, length, (select mean_length from totals)),
                   count(*), array_agg(id)
            from %1$s, unnest(lexemes)
            group by 1, 2
            order by 1
            returning term, size
        )
        insert into %4$s select term, sum(size) from postings group by term order by term
    $sql$, c.chunks, c.totals, c.postings, c.terms);
end $$;
