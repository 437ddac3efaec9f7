-- The first stage of search: chunks by meaning, by keywords, or by both.

-- Where a score lies between the pool's lowest and highest, from 0 to 1.
create or replace function ragsql._scaled(score float8, lowest float8, highest float8)
returns float8
language sql immutable parallel safe
return case
    when highest > lowest then (score - lowest) / (highest - lowest)
    else (score > 0)::integer
end;

-- The exact scores of some chunks.
create or replace function ragsql._scored(
    c ragsql._collections, q ragsql._weighted_terms, embedding vector, chunk_ids bigint[]
) returns setof ragsql.candidate
language plpgsql stable set search_path from current set enable_seqscan = off as $$
begin
    return query execute format($sql$
        select k.document_id, k.parent_id, k.id, null::float8,
               (select 1 - (v.embedding <=> $5) from %s as v
                where $5 is not null and v.chunk_id = k.id),
               (select score from _bm25(k.lexemes, k.length, $2, $3, $4) where $3 is not null)
        from %s as k
        where k.id = any($1)
    $sql$, c.vectors, c.chunks)
    using chunk_ids, q.mean_length, q.terms, q.weights, embedding::halfvec;
end $$;

-- A stand-in for a query's vector: the mean of the vectors of its five best keyword matches.
create or replace function ragsql._centroid(
    c ragsql._collections, q ragsql._weighted_terms, chunk_ids bigint[]
) returns vector
language plpgsql stable set search_path from current set enable_seqscan = off as $$
declare
    centroid vector;
begin
    execute format('select l2_normalize(avg(embedding)) from %s where chunk_id = any($1)',
                   c.vectors)
    into centroid using array(
        select chunk_id from _scored(c, q, null, chunk_ids)
        where keyword_score > 0 order by keyword_score desc, chunk_id limit 5);
    return centroid;
end $$;

create or replace function ragsql._dense(s ragsql._question, k integer, is_exact boolean)
returns setof ragsql.candidate
language plpgsql stable set search_path from current as $$
declare
    -- With no keywords to find what the graph misses, it is searched far wider than in a hybrid.
    breadth constant integer := 1000;
begin
    return query
        select * from _scored(
            s.c, null, s.embedding, _nearest(s.c, s.embedding, s.scope, k, breadth, is_exact))
        order by dense_score desc, chunk_id
        limit k;
end $$;

create or replace function ragsql._keyword(s ragsql._question, k integer, is_exact boolean)
returns setof ragsql.candidate
language plpgsql stable set search_path from current as $$
declare
    effort constant float8 := 1.75;  -- No vectors will find what the postings miss.
begin
    return query
        select * from _scored(s.c, s.q, null, _matching(s.c, s.q, s.scope, k, effort, is_exact))
        where keyword_score > 0
        order by keyword_score desc, chunk_id
        limit k;
end $$;

-- While a word is being typed, a search leaves out what costs most and adds least.
create or replace function ragsql._is_hurried(s ragsql._question) returns boolean
language plpgsql immutable parallel safe as $$
begin
    return s.embedding is null
        and exists (select from unnest((s.q).needs) where beginning is not null);
end $$;

create or replace function ragsql._hybrid(s ragsql._question, k integer, is_exact boolean)
returns setof ragsql.candidate
language plpgsql stable set search_path from current as $$
declare
    per_side constant integer := greatest(k, 50);  -- Fewer would scale the scores unsteadily.
    breadth constant integer := 64;  -- Narrow, as the keywords find most of what the graph misses.
    matching constant bigint[] := _matching(s.c, s.q, s.scope, per_side, 1, is_exact);
    is_enough constant boolean := _is_hurried(s) and cardinality(matching) >= per_side;
    target constant vector :=
        coalesce(s.embedding, case when not is_enough then _centroid(s.c, s.q, matching) end);
    nearest constant bigint[] := _nearest(s.c, target, s.scope, per_side, breadth, is_exact);
begin
    -- Every candidate gets both scores, whichever side found it.
    return query
        with pool as (
            select * from (
                select *, row_number() over (order by keyword_score desc, chunk_id) as place
                from _scored(s.c, s.q, target, matching || nearest)
            ) as scored
            where chunk_id = any(nearest) or place <= per_side and keyword_score > 0
        ), scaled as (
            select *,
                _scaled(dense_score, min(dense_score) over (), max(dense_score) over ()) as dense,
                _scaled(keyword_score, min(keyword_score) over (),
                        greatest(max(keyword_score) over (), s.fair_match)) as words
            from pool
        )
        select document_id, parent_id, chunk_id,
               -- A chunk that still waits for its vector stands on its keywords.
               s.dense_weight * coalesce(dense, words) + (1 - s.dense_weight) * words as hybrid_score,
               case when s.embedding is not null then dense_score end, keyword_score
        from scaled
        order by hybrid_score desc, chunk_id
        limit k;
end $$;
