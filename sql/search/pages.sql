-- The list of hits, where the reranked parents are not all of it, or not yet in their order.
--
-- A page is a slice of one list, which is built in rounds: the reranked parents, the other
-- candidates' parents, and then those of ever larger pools. No round depends on how many hits are
-- wanted, and none changes what an earlier one settled. So pages never overlap.

create or replace function ragsql._longest_list() returns integer
language sql immutable parallel safe
return 1000;

-- The rank at which a request's page ends, in a list of at least this length.
create or replace function ragsql._page_end(r ragsql._request, length integer) returns integer
language plpgsql immutable set search_path from current as $$
begin
    if r.offset >= _longest_list() and r.k > 0 and length > _longest_list() then
        perform _require(false, format('the list of hits ends at %s', _longest_list()),
                         'More match. Narrow the search with a filter, or with more words.');
    end if;
    return least(r.offset + r.k, _longest_list());
end $$;

-- Parents that are not reranked. Their one signal is the score of their best chunk.
create or replace function ragsql._unranked(q ragsql._query, parents ragsql._ranked[])
returns ragsql._ranked[]
language plpgsql stable set search_path from current
set plan_cache_mode = force_generic_plan as $$
declare
    share constant float8 := case q.mode when 'hybrid' then _child_share() else 1 end;
begin
    return array(
        select (chunk, share * first_stage, jsonb_build_object('child', share * first_stage),
                evidence, text_digest, null, null, null)::_ranked
        from _read_parents(q, parents, wants_vectors => false),
             _evidence(lexemes, (chunk).dense_score, q.background, q.clauses)
        order by first_stage desc, (chunk).chunk_id);
end $$;

-- Parents with their documents' boosts, and the values that `distinct` compares.
create or replace function ragsql._with_documents(
    r ragsql._request, queries ragsql._query[], parents ragsql._ranked[], round integer
) returns ragsql._ranked[]
language plpgsql stable set search_path from current set enable_seqscan = off as $$
begin
    execute format('select array(%s)', (
        select string_agg(format($sql$
            select (chunk, score, signals, evidence, text_digest, $2, %s, %s)::_ranked
            from unnest($1), lateral (select * from %s where id = (chunk).document_id offset 0) as d
        $sql$, _boost(r), _distinct_value(r), (c).documents), ' union all ')
        from unnest(queries))) into parents using parents, round;
    return parents;
end $$;

-- Each collection's scores have a scale of their own. This moves them to that of the evidence, and
-- keeps their order: a collection's nth best score becomes its nth best evidence.
create or replace function ragsql._comparable(parents ragsql._ranked[]) returns ragsql._ranked[]
language plpgsql immutable set search_path from current as $$
begin
    return array(
        with placed as (
            select p, number,
                   row_number() over (
                       partition by number order by score desc, (chunk).chunk_id) as by_score,
                   row_number() over (partition by number order by evidence desc) as by_evidence
            from unnest(parents) as p, div((chunk).chunk_id, _ids_per_collection()) as number
        )
        select _with_signal(own.p, 'collection', (other.p).evidence - (own.p).score)
        from placed as own
        join placed as other on (other.number, other.by_evidence) = (own.number, own.by_score));
end $$;

-- The parents of one round, made ready for the list. None scores above the `ceiling`.
create or replace function ragsql._round(
    r ragsql._request, queries ragsql._query[], parents ragsql._ranked[], round integer,
    ceiling float8
) returns ragsql._ranked[]
language plpgsql stable set search_path from current as $$
begin
    if cardinality(queries) > 1 then
        parents := _comparable(parents);
    end if;
    return array(
        select _with_signal(p, 'depth', nullif(least(ceiling - max(score) over (), 0), 0))
        from unnest(_with_documents(r, queries, parents, round)) as p);
end $$;

-- Those of the parents that the list lacks, with their scores.
create or replace function ragsql._new_parents(
    queries ragsql._query[], parents ragsql._ranked[], entries ragsql._ranked[]
) returns ragsql._ranked[]
language plpgsql stable set search_path from current as $$
begin
    parents := array(
        select p from unnest(parents) as p
        where (p.chunk).parent_id not in (select (e.chunk).parent_id from unnest(entries) as e));
    return array(select p from unnest(queries) as q, unnest(_unranked(q, parents)) as p);
end $$;

-- The parents of each collection's best chunks, among the documents `d` that pass a condition, and
-- whether there are no more.
create or replace function ragsql._pool(
    queries ragsql._query[], size integer, condition text,
    out parents ragsql._ranked[], out is_all boolean
)
language plpgsql stable set search_path from current as $$
declare
    q _query;
    candidates candidate[];
begin
    is_all := true;
    foreach q in array queries loop
        if condition is not null then
            q.scope := _with_chunks(_narrowed(q.scope, condition));
        end if;
        candidates := _candidates(q, size);
        parents := parents || _best_per_parent(candidates);
        is_all := is_all and cardinality(candidates) < size;
    end loop;
end $$;

-- The first round, with the matches from further down that a boost lifts onto its first page. One
-- of those scores no more than the round's lowest, so its boost must make up the difference. It
-- must also be more than a page's worth of those that were found before it have.
create or replace function ragsql._with_lifted(
    r ragsql._request, queries ragsql._query[], entries ragsql._ranked[]
) returns ragsql._ranked[]
language plpgsql stable set search_path from current as $$
declare
    first_page constant integer := 10;
    most_tries constant integer := 6;  -- Each leaves about a fifth of the documents in the running.
    lowest constant float8 := (select min(score) from unnest(entries));
    greatest_boost constant float8 := (
        select sum(greatest(weight, 0)) from jsonb_to_recordset(r.boost) as b(weight float8));
    needed float8;
    pool record;
    lifted _ranked[];
begin
    for try in 1..most_tries loop
        select greatest(totals[last] - lowest, boosts[last]) into needed from (
            select array_agg(score + boost order by score + boost desc) as totals,
                   array_agg(boost order by boost desc) as boosts,
                   least(count(*), first_page) as last
            from unnest(entries)) as so_far;
        exit when (needed < greatest_boost) is not true;
        pool := _pool(queries, _pool_size(), format('%s > %L::float8', _boost(r), needed));
        lifted := array(
            select p from unnest(_new_parents(queries, pool.parents, entries)) as p
            where (chunk).keyword_score > 0 or not _is_doubtful(evidence));
        entries := entries || _round(r, queries, lifted, 0, lowest);
        exit when pool.is_all or lifted = '{}';
    end loop;
    return entries;
end $$;

-- The entries in their final order, as far as no later round can change it.
create or replace function ragsql._settled(
    r ragsql._request, entries ragsql._ranked[], is_all boolean
) returns ragsql._ranked[]
language plpgsql immutable set search_path from current
set plan_cache_mode = force_generic_plan as $$
declare
    -- The round in which the confident hits ran out.
    last_confident constant integer := coalesce(
        (select min(round) from unnest(entries) where _is_doubtful(evidence)),
        case when is_all then (select max(round) from unnest(entries)) end);
begin
    return array(
        with boosted as (
            select *, _with_signal(e, 'boost', boost) as entry, row_number() over (
                order by round, score + coalesce(boost, 0) desc, (chunk).chunk_id) as place
            from unnest(entries) as e
            where _confidence(evidence) >= coalesce(r.min_confidence, 0)
        ), varied as (
            select distinct on (coalesce(distinct_value, to_jsonb(place))) * from boosted
            order by coalesce(distinct_value, to_jsonb(place)), place
        ), copies as (
            select *, row_number() over (partition by text_digest order by place) > 1 as is_copy
            from varied
        ),
        -- A copy waits for the confident hits, and doubtful ones wait behind it.
        queued as (
            select *, (is_copy or _is_doubtful(evidence)) and bool_or(is_copy) over (order by place)
                          as waits
            from copies
        ), ordered as (
            select entry, row_number() over (
                order by greatest(round, case when waits then last_confident end), waits, place
            ) as rank
            from queued where not waits or last_confident is not null
        )
        select _lowered(entry, 'moved', min((entry).score) over (order by rank))
        from ordered order by rank);
end $$;

-- At least the first `wanted` of the list, which goes one past the longest to show that more match.
-- `best` are the reranked parents, `rest` the other candidates', and `is_all` says if more exist.
create or replace function ragsql._long_list(
    r ragsql._request, queries ragsql._query[], wanted integer, best ragsql._ranked[],
    rest ragsql._ranked[], is_all boolean
) returns ragsql._ranked[]
language plpgsql stable set search_path from current as $$
declare
    growth constant integer := 4;  -- So all the rounds together cost little more than the last.
    largest_size constant integer := 12800;  -- Chunks. Enough for the longest list.
    size integer := _pool_size();
    round integer := 0;
    entries _ranked[] := _round(r, queries, best, round, ceiling => null);
    listed _ranked[];
    seen jsonb[];
    pool record;
begin
    if r.boost is not null then
        entries := _with_lifted(r, queries, entries);
    end if;
    listed := _settled(r, entries, is_all => false);
    while cardinality(listed) < least(wanted, _longest_list() + 1) loop
        round := round + 1;
        if round > 1 then
            -- One value of `distinct` could fill every pool, so those that were seen are left out.
            seen := array(select distinct distinct_value from unnest(entries));
            size := case when r.distinct is null then size * growth
                         else _pool_size() + growth * cardinality(seen) end;
            pool := _pool(queries, size, case when r.distinct is not null then
                format('%s <> all(%L::jsonb[])', _distinct_value(r), seen) end);
            rest := pool.parents;
            is_all := pool.is_all or size >= largest_size;
        end if;
        rest := _new_parents(queries, rest, entries);
        is_all := is_all
            or (select max(_confidence(evidence)) < r.min_confidence from unnest(rest)) is true;
        entries := entries
            || _round(r, queries, rest, round, (select min(score) from unnest(entries)));
        listed := _settled(r, entries, is_all);
        exit when is_all;
    end loop;
    return listed;
end $$;
