-- Finding chunks through the indexes, and scoring them exactly.

-- BM25 of a text, and the weight of the terms that it holds. A table, so that it is inlined.
create or replace function ragsql._bm25(
    lexemes tsvector, length integer, mean_length float8, terms text[], idfs float8[]
) returns table (score float8, matched float8)
language sql immutable parallel safe
begin atomic
    select
        coalesce(sum(
            idfs[array_position(terms, t.lexeme)]
            * ragsql._saturation(cardinality(t.positions), length, mean_length)
        ), 0) as score,
        coalesce(sum(idfs[array_position(terms, t.lexeme)]), 0) as matched
    from unnest(ts_filter(setweight(lexemes, 'A', terms), '{a}')) as t;
end;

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

-- Chunks among which are the k best by BM25. It reads the heaviest postings first, whichever term
-- they belong to, and stops at a budget, so that common words and long queries cost no more.
create or replace function ragsql._matching(
    c ragsql._collections, q ragsql._weighted_terms, scope ragsql._allowed_chunks, k integer,
    is_exact boolean
) returns bigint[]
language plpgsql stable set search_path from current set enable_seqscan = off
set work_mem = '64MB' as $$
declare
    wanted constant integer := case when not is_exact then greatest(k, 50) + 25 end;
    budget float8 := case
        when is_exact then 'infinity'
        else 20000 * greatest(q.chunks / 100000, 1) ^ 0.67 + 20 * k
    end;
    -- A first try takes two short cuts. Only the heaviest postings bring in chunks, and the rest
    -- just add to them. And with no condition to pass, only the best are sorted.
    is_quick boolean := not is_exact and scope.chunk_ids is null;
    heaviest constant float8 :=
        budget / 42 * least(7, case scope.condition when 'true' then cardinality(q.terms) end);
    depth constant integer := case scope.condition when 'true' then 2 * wanted end;
    postings float8;
    ids bigint[];
begin
    if cardinality(scope.chunk_ids) <= budget / 40 then  -- It is cheaper to score them all.
        return scope.chunk_ids;
    end if;
    loop
        execute format($sql$
            with lists as materialized (
                select chunk_ids, size, (64 * idf * impact)::integer as weight,
                       sum(size) over (order by idf * idf * impact desc rows unbounded preceding)
                           - size as ahead
                from (select *, $2[array_position($1, term)] as idf from %s where term = any($1))
                    as list
            ), sums as (
                select id from (
                    select unnest(chunk_ids) as id, weight, ahead from lists where ahead < $3
                ) as posting
                where ($4 is null or id in (select unnest($4)))
                    and (not $6 or ahead < $8
                         or id in (select unnest(chunk_ids) from lists where ahead < $8))
                group by id
                order by sum(weight) desc, id
                limit case when $6 then $7 end
            )
            select (select coalesce(sum(size), 0) from lists), array(
                select id from sums
                where (select true from %s as k where k.id = sums.id and %s)
                limit $5)
        $sql$, c.postings, c.chunks, scope.condition) into postings, ids
        using q.terms, q.weights, budget, scope.chunk_ids, wanted, is_quick, depth, heaviest;
        exit when cardinality(ids) >= k
            or postings <= case when is_quick then wanted else budget end;
        budget := budget * 8;
        is_quick := false;
    end loop;
    return ids;
end $$;

-- Chunks among which are the k nearest. The graph is searched at least `breadth` wide.
create or replace function ragsql._nearest(
    c ragsql._collections, embedding vector, scope ragsql._allowed_chunks, k integer,
    breadth integer, is_exact boolean
) returns bigint[]
language plpgsql stable set search_path from current set enable_seqscan = off
set work_mem = '64MB' as $$
declare
    -- The cast loads pgvector, without which its settings are unknown.
    target constant halfvec := embedding;
    ef_search constant text := current_setting('hnsw.ef_search');
    iterative_scan constant text := current_setting('hnsw.iterative_scan');
    wanted constant integer := k * case when _is_quantized(c.dimensions) then 8 else 1 end;
    ids bigint[];
begin
    if target is null then
        return '{}';
    end if;
    if scope.chunk_ids is null and not is_exact and _vector_index(c.vectors) is not null then
        perform set_config('hnsw.ef_search', least(greatest(wanted, breadth), 1000)::text, true),
                set_config('hnsw.iterative_scan', 'relaxed_order', true);
        execute format(
            'select array(select chunk_id from %s where %s order by %s limit $2)',
            c.vectors, scope.condition, format(case
                when _is_quantized(c.dimensions)
                    then 'binary_quantize(embedding)::bit(%s) <~> binary_quantize($1)'
                else 'embedding::halfvec(%s) <#> $1'
            end, c.dimensions)) into ids using target, wanted;
        perform set_config('hnsw.ef_search', ef_search, true),
                set_config('hnsw.iterative_scan', iterative_scan, true);
        if cardinality(ids) >= k then
            return ids;
        end if;
    end if;
    -- The graph gives up when what the filter allows is far away. This scan never does.
    execute format($sql$
        select array(
            select chunk_id from (
                select chunk_id, parent_id from %s
                where $3 is null or chunk_id = any((select $3)::bigint[])
                order by embedding <#> $1, chunk_id limit $4 offset 0) as by_distance
            where %s limit $2)
    $sql$, c.vectors, scope.condition) into ids
    using target, k, scope.chunk_ids, case scope.condition when 'true' then k end;
    return ids;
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
