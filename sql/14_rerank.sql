-- The second stage of search: from child chunks to ranked parents.

-- Each parent's best candidate, scored as the first stage scored it.
create or replace function ragsql._best_per_parent(candidates ragsql.candidate [])
returns setof ragsql._ranked_parent
language sql immutable parallel safe
begin atomic
    select distinct on (k.parent_id)
        k.parent_id,
        k.chunk_id,
        k.hybrid_score,
        k.dense_score,
        k.keyword_score,
        coalesce(k.hybrid_score, k.dense_score, k.keyword_score, 0) as score,
        '{}'::jsonb as signals
    from unnest(candidates) as k
    order by k.parent_id asc, score desc, k.chunk_id asc;
end;

create or replace function ragsql._hits(
    c ragsql._collections, ranked ragsql._ranked_parent [], k integer
) returns setof ragsql.hit
language plpgsql stable set search_path from current set enable_seqscan = off as $$
begin
    return query execute format($sql$
        select r.rank::integer, r.score, r.hybrid_score, r.dense_score, r.keyword_score, r.signals,
               f.uri collate "default", f.title, f.heading, f.page, f.start_line, f.end_line,
               f.snippet, f.content, f.metadata, $3, f.document_id, r.parent_id, r.chunk_id
        from (
            select *, row_number() over (order by score desc, chunk_id) as rank
            from unnest($1) order by rank limit $2
        ) as r, lateral (
            select d.uri, d.title, d.metadata, p.*,
                   (select content from %s where id = r.chunk_id) as snippet
            from %s as p join %s as d on d.id = p.document_id
            where p.id = r.parent_id offset 0
        ) as f
        order by r.rank
    $sql$, c.chunks, c.parents, c.documents) using ranked, k, c.name;
end $$;

-- The 20 terms that weigh most in the three best parents: what the query is about, in the
-- collection's own words.
create or replace function ragsql._feedback_terms(
    c ragsql._collections, q ragsql._weighted_terms, best bigint []
) returns ragsql._weighted_terms
language plpgsql stable set search_path from current set enable_seqscan = off as $$
begin
    execute format($sql$
        select coalesce(array_agg(term), '{}'), array_agg(weight) from (
            select term, share * _idf((select sum(chunks) from %s as t where t.term = f.term), $2)
                   as weight
            from (
                select lexeme collate "C" as term,
                       sum(_saturation(cardinality(positions), length, $3) / array_position($1, id))
                       as share
                from %s, unnest(lexemes) where id = any($1) group by 1
            ) as f
            order by weight desc, term limit 20
        ) as heaviest
    $sql$, c.terms, c.parents) into q.terms, q.weights using best, q.chunks, q.mean_length;
    return q;
end $$;

create or replace function ragsql.rerank(
    query text,
    candidates ragsql.candidate [],
    collection text default 'default',
    k integer default 10,
    embedding vector default null,
    options jsonb default null
) returns setof ragsql.hit
language plpgsql stable set search_path from current set jit = off set enable_seqscan = off as $$
declare
    c constant _collections := _collection(collection);
    q _weighted_terms := _query_terms(c, query);
    weight constant float8 := coalesce((options ->> 'dense_weight')::float8, _dense_weight(c));
    -- One identifier, or one run of Chinese: a parent that has it whole beats those with its parts.
    whole constant text := case
        when query ~ '^\s*\S+\s*$' and cardinality(q.terms) > 1
        then lower(btrim(_unaccented(_query_text(query)), E' \t\r\n"''`?!.,;:()'))
    end;
    ranked _ranked_parent[];
begin
    perform _check_search(k, options - 'dense_weight');
    q.mean_length := q.mean_length * 2;  -- A parent is about two children long.

    execute format($sql$
        with measured as materialized (
            select b.*, words.score as keywords, words.matched,
                   (select 1 - (avg(embedding) <=> $2) from %s as v where v.parent_id = p.id) as cosine,
                   $7 is not null and strpos(lower(_unaccented(p.content)), $7) > 0
                       and _contains_whole(p.content, $7) as is_whole
            from _best_per_parent($1) as b,
                 lateral (select * from %s where id = b.parent_id offset 0) as p,
                 _bm25(p.lexemes, p.length, $3, $4, $5) as words
        ), scaled as (
            select *,
                _scaled(cosine, min(cosine) over (), max(cosine) over ()) as dense,
                _scaled(keywords, min(keywords) over (), max(keywords) over ()) as words
            from measured
        ), signals as (
            select *,
                0.5 * score as child,
                0.5 * ($6 * coalesce(dense, words) + (1 - $6) * words) as parent,
                0.2 * coalesce(matched / (select sum(w) from unnest($5) as w), 0) as coverage,
                2.0 * is_whole::integer as whole
            from scaled
        )
        select array(
            select (parent_id, chunk_id, hybrid_score, dense_score, keyword_score,
                    child + parent + coverage + whole,
                    jsonb_build_object(
                        'child', child, 'parent', parent, 'coverage', coverage, 'whole', whole)
                   )::_ranked_parent
            from signals order by child + parent + coverage + whole desc, chunk_id)
    $sql$, c.vectors, c.parents) into ranked
    using candidates, _query_vector(c, query, embedding)::halfvec, q.mean_length, q.terms, q.weights,
          weight, whole;

    q := _feedback_terms(c, q, array(select parent_id from unnest(ranked[:3])));
    execute format($sql$
        select array(
            select (parent_id, chunk_id, hybrid_score, dense_score, keyword_score, score + feedback,
                    signals || jsonb_build_object('feedback', feedback))::_ranked_parent
            from (
                select r.*, 0.6 * _scaled(f.score, min(f.score) over (), max(f.score) over ()) as feedback
                from unnest($1) as r,
                     lateral (select * from %s where id = r.parent_id offset 0) as p,
                     _bm25(p.lexemes, p.length, $2, $3, $4) as f
            ) as fed)
    $sql$, c.parents) into ranked using ranked, q.mean_length, q.terms, q.weights;

    return query select * from _hits(c, ranked, k);
end $$;
comment on function ragsql.rerank is
'The k best parents of some candidates, with what each signal gave them.';

create or replace function ragsql._contains_whole(content text, identifier text) returns boolean
language sql immutable parallel safe
return lower(ragsql._unaccented(content)) ~ (
    case when identifier ~ '^[a-z0-9]' then '(?:^|[^a-z0-9])' else '' end
    || regexp_replace(identifier, '[!-/:-@[-`{-~]', '\\\&', 'g')
    || case when identifier ~ '[a-z0-9]$' then '(?:$|[^a-z0-9])' else '' end
);
