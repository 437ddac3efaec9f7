-- Finding chunks by keyword. A postings list names the chunks in which one term has one impact.
-- Adding lists up estimates BM25 without reading a chunk, and only the best are scored exactly.

-- The lists of a query's terms.
create or replace function ragsql._postings_lists(c ragsql._collections, q ragsql._weighted_terms)
returns setof ragsql._postings_list
language plpgsql stable set enable_seqscan = off as $$
declare
    weight_scale constant integer := 64;  -- Whole numbers give the same sum in any order.
begin
    -- The idf counts twice in the order, as a rare term's lists are both heavier and shorter.
    return query execute format($sql$
        select chunk_ids, ($3 * idf * impact)::integer,
               sum(size) over (order by idf * idf * impact desc rows unbounded preceding) - size,
               sum(size) over ()
        from (select *, $2[array_position($1, term)] as idf from %s where term = any($1)) as list
    $sql$, c.postings) using q.terms, q.weights, weight_scale;
end $$;

-- Adds up the first `budget` postings. Gives the chunks, best first, and how many postings there
-- are in all. Null lifts each of the other limits.
create or replace function ragsql._sum_postings(
    c ragsql._collections,
    q ragsql._weighted_terms,
    among bigint[],  -- Only these chunks count.
    budget float8,
    entry_budget float8,  -- Only so many postings bring chunks in. The rest just add to those.
    depth integer,  -- Only so many chunks are returned.
    out ranked_ids bigint[],
    out postings bigint
)
language plpgsql stable set search_path from current set work_mem = '64MB'
set plan_cache_mode = force_custom_plan as $$
declare
    lists constant _postings_list[] :=
        array(select list from _postings_lists(c, q) as list where ahead < budget);
    entered constant bigint[] :=
        array(select unnest(chunk_ids) from unnest(lists) where ahead < entry_budget);
begin
    postings := coalesce(lists[1].postings, 0);
    -- The plan is made for these arrays, so it hashes them. coalesce() stops the planner from
    -- estimating how many rows each element lets pass.
    ranked_ids := array(
        select id
        from (select unnest(chunk_ids) as id, weight from unnest(lists)) as posting
        where (among is null or coalesce(id = any(among), false))
            and (entry_budget is null or coalesce(id = any(entered), false))
        group by id
        order by sum(weight) desc, id
        limit depth);
end $$;

-- The first of these chunks that still exist and are in scope.
create or replace function ragsql._first_in_scope(
    c ragsql._collections, scope ragsql._allowed_chunks, chunk_ids bigint[], wanted integer
) returns bigint[]
language plpgsql stable set search_path from current set enable_seqscan = off as $$
begin
    execute format($sql$
        select array(
            select found from unnest($1) as found
            where (select true from %s where id = found and %s)
            limit $2)
    $sql$, c.chunks, scope.condition) into chunk_ids using chunk_ids, wanted;
    return chunk_ids;
end $$;

-- How many postings a search reads at first, so that common words and long queries cost no more.
-- docs/benchmarks.md gives the share of the exact best that this finds.
create or replace function ragsql._postings_budget(chunks float8, k integer) returns float8
language plpgsql immutable parallel safe as $$
declare
    base constant float8 := 20000;  -- Enough for a collection of up to base_chunks.
    base_chunks constant float8 := 100000;
    growth constant float8 := 0.67;  -- Ten times the chunks need under five times the postings.
    per_result constant integer := 20;
begin
    return base * greatest(chunks / base_chunks, 1) ^ growth + per_result * k;
end $$;

-- Chunks among which are the k best by BM25. `effort` multiplies the budget.
create or replace function ragsql._matching(
    c ragsql._collections, q ragsql._weighted_terms, scope ragsql._allowed_chunks, k integer,
    effort float8, is_exact boolean
) returns bigint[]
language plpgsql stable set search_path from current as $$
declare
    fewest constant integer := 50;  -- The estimate is too rough to pick fewer.
    margin constant integer := 25;  -- For those that exact scores will move up.
    cost_of_scoring constant integer := 40;  -- A chunk takes as long as so many postings.
    -- For a long query, a sixth of the least budget, and a smaller share of a larger one.
    entry_factor constant float8 := 4.7;
    entry_growth constant float8 := 2 / 3.0;
    long_query constant float8 := 7;  -- Terms. A shorter one's best chunks come in sooner.
    retry_factor constant integer := 8;

    wanted constant integer := case when not is_exact then greatest(k, fewest) + margin end;
    budget float8 :=
        case when is_exact then 'infinity' else effort * _postings_budget(q.chunks, k) end;
    entry_budget float8;
    depth integer;
    summed record;
    ids bigint[];
begin
    if cardinality(scope.chunk_ids) <= budget / cost_of_scoring then
        return scope.chunk_ids;
    end if;

    -- The first try takes short cuts, and more of them if there is no condition to pass.
    if not is_exact and scope.chunk_ids is null then
        entry_budget := entry_factor * budget ^ entry_growth;
        if scope.condition = 'true' then
            entry_budget := entry_budget * least(cardinality(q.terms) / long_query, 1);
            depth := 2 * wanted;  -- Some may have been deleted.
        end if;
    end if;

    loop
        summed := _sum_postings(c, q, scope.chunk_ids, budget, entry_budget, depth);
        ids := _first_in_scope(c, scope, summed.ranked_ids, wanted);
        exit when cardinality(ids) >= k  -- There are enough, or else nothing was left out.
            or summed.postings <= case when entry_budget is null then budget else wanted end;
        budget := budget * retry_factor;
        entry_budget := null;
        depth := null;
    end loop;
    return ids;
end $$;

-- The first `most` of these terms that a chunk in scope holds, each with the text of a few such
-- chunks. The vocabulary is shared by all rows, so only this shows that the caller may see a word.
create or replace function ragsql._samples(
    s ragsql._question, terms text[], most integer, size integer
)
returns table (term text, texts text[])
language plpgsql stable set search_path from current set enable_seqscan = off as $$
declare
    most_tried constant integer := 5000;
begin
    return query execute format($sql$
        select * from (
            select wanted collate "default", array(
                select _chunk_text(
                    (select content from %s where id = parent_id), start, size, own_text)
                from (select id from (select unnest(chunk_ids) as id from %s where term = wanted) as p
                      where $2 is null or id in (select unnest($2)) limit $5) as posted,
                     lateral (select * from %s where id = posted.id and %s offset 0) as k
                limit $4) as texts
            from unnest($1) as wanted offset 0) as sampled
        where texts <> '{}' limit $3
    $sql$, (s.c).parents, (s.c).postings, (s.c).chunks, (s.scope).condition)
    using terms, (s.scope).chunk_ids, most, size, most_tried;
end $$;
