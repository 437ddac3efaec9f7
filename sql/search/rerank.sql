-- The second stage of search: a parent's score is the sum of its signals.

-- A test that a parent `p` holds the query whole, if that is one name or one run of Chinese.
create or replace function ragsql._whole_condition(s ragsql._question) returns text
language plpgsql stable set search_path from current as $$
declare
    marks constant text := E' \t\r\n"''`?!,;:()';
    word constant text := regexp_replace(
        lower(rtrim(ltrim(_unaccented(s.query), marks), marks || '.')), '^v([0-9]+\.[0-9])', '\1');
begin
    if (word ~ '^\S{1,200}$' and length(_query_lexemes(s.c, s.query)) > 1) is not true then
        return 'false';
    end if;
    -- 1.2 is not in 1.2.3. A document's own file name is only among its terms.
    return format('lower(_unaccented(p.prefix || '' '' || p.content)) ~ %L or p.lexemes @@ %L', concat(
        case when word ~ '^[0-9]' then '(?:^|[^a-z0-9.]|[^0-9]\.)v?'
             when word ~ '^[a-z]' then '(?:^|[^a-z0-9])' end,
        regexp_replace(word, '[!-/:-@[-`{-~]', '\\\&', 'g'),
        case when word ~ '[0-9]$' then '(?![a-z0-9]|\.[0-9])'
             when word ~ '[a-z]$' then '(?![a-z0-9])' end),
        case when word ~ '^[a-z0-9]+([-._]+[a-z0-9]+)+$' then _all_of(array[word]) end);
end $$;

-- All that the signals need to know of the candidates' parents.
create or replace function ragsql._pooled_parents(s ragsql._question, candidates ragsql.candidate[])
returns setof ragsql._pooled_parent
language plpgsql stable set search_path from current set enable_seqscan = off as $$
begin
    return query execute format($sql$
        select best, p.document_id, p.position, p.length, p.lexemes,
               (select l2_normalize(sum(embedding::vector)) from %s where $3 and parent_id = p.id),
               (%s) is true, (%s)::float8 / $2
        from _best_per_parent($1) as best,
             lateral (select * from %s where id = best.parent_id offset 0) as p
    $sql$, (s.c).vectors, _whole_condition(s), coalesce((
        select string_agg(format('(%s)::integer', _with_phrases(s.c, array[phrase])), ' + ')
        from unnest(s.preferred_phrases) as phrase), 'null'), (s.c).parents)
    using candidates, nullif(cardinality(s.preferred_phrases), 0), not _is_hurried(s);
end $$;

-- The 20 terms that weigh most in the best parents: the subject, in the collection's own words.
create or replace function ragsql._feedback_terms(
    c ragsql._collections, q ragsql._weighted_terms, best bigint[]
) returns ragsql._weighted_terms
language plpgsql stable set search_path from current set enable_seqscan = off as $$
begin
    execute format($sql$
        select coalesce(array_agg(term), '{}'), array_agg(weight) from (
            select term, share * _idf(holders, $2) as weight
            from (
                select lexeme collate "C" as term,
                       sum(_saturation(cardinality(positions), length, $3) / array_position($1, id))
                       as share
                from %s, unnest(lexemes) where id = any($1) group by 1
            ) as f, lateral (select sum(chunks) as holders from %s where term = f.term) as t
            order by weight desc, term limit 20
        ) as heaviest
    $sql$, c.parents, c.terms) into q.terms, q.weights using best, q.chunks, q.mean_length;
    return q;
end $$;

-- Each measure is scaled from 0 to 1 over the pool, and a signal is a measure times its share.
-- The shares were tuned together on the sets in docs/benchmarks.md.
create or replace function ragsql._ranked(s ragsql._question, candidates ragsql.candidate[])
returns setof ragsql._ranked_parent
language plpgsql stable set search_path from current
set plan_cache_mode = force_generic_plan as $$
declare
    child_share constant float8 := 0.6;  -- The first stage's score for its best chunk.
    parent_share constant float8 := 0.4;  -- The same mix of cosine and BM25, for all its text.
    coverage_share constant float8 := 0.2;  -- How much of the query it holds, by idf.
    whole_share constant float8 := 3;  -- It holds the identifier whole. This beats all the rest.
    phrases_share constant float8 := 0.2;  -- It holds what a long question has in quotes.
    words_feedback_share constant float8 := 0.6;  -- It shares words with the leaders.
    meaning_feedback_share constant float8 := 0.8;  -- Or their meaning, as far as meaning counts.
    neighbours_share constant float8 := 0.1;  -- An answer often runs on into the next parent.
    -- The best parents, which show what the subject is.
    leader_count constant integer := case when _is_hurried(s) then 0 else 3 end;
    chunks_per_parent constant integer := 2;  -- Roughly.

    c constant _collections := s.c;
    q _weighted_terms := s.q;
    dense_weight constant float8 := s.dense_weight;
    query_weight constant float8 := (select sum(weight) from unnest(q.weights) as weight);
begin
    q.mean_length := q.mean_length * chunks_per_parent;
    return query
    -- 1. How well the parent answers the query itself. One with no vector stands on its words.
    with measured as materialized (
        select p.*, (p.best).parent_id, inner_product(p.centroid, s.embedding) as cosine,
               words.score as bm25, words.matched
        from _pooled_parents(s, candidates) as p,
             _bm25(p.lexemes, p.length, q.mean_length, q.terms, q.weights) as words
    ), scaled as (
        select *,
               _scaled(cosine, min(cosine) over (), max(cosine) over ()) as dense,
               _scaled(bm25, min(bm25) over (), greatest(max(bm25) over (), s.fair_match)) as words,
               -- A hybrid score is scaled already.
               coalesce((best).hybrid_score, _scaled(
                   (best).score, min((best).score) over same_kind, max((best).score) over same_kind))
                   as first_stage
        from measured
        window same_kind as (partition by (best).hybrid_score is null, (best).dense_score is null)
    ), direct_signals as (
        select *,
               child_share * first_stage as child,
               parent_share * (dense_weight * coalesce(dense, words) + (1 - dense_weight) * words)
                   as parent,
               coverage_share * coalesce(matched / greatest(query_weight, s.fair_match), 0) as coverage,
               whole_share * is_whole::integer as whole,
               phrases_share * phrase_share as phrases
        from scaled
    ), direct as materialized (
        select *, child + parent + coverage + whole + coalesce(phrases, 0) as subtotal
        from direct_signals
    ),
    -- 2. How much it is like the leaders, of which the nth counts for 1/n.
    leaders as (
        select parent_id, centroid, row_number() over (order by subtotal desc, parent_id) as place
        from direct order by place limit leader_count
    ), subject as materialized (
        select _feedback_terms(c, q, array(select parent_id from leaders order by place)) as f,
               (select sum(centroid * array_fill(1::float8 / place, array[c.dimensions])::vector)
                from leaders) as centroid
    ), likeness as materialized (
        select d.*, alike.score as in_words, inner_product(d.centroid, t.centroid) as in_meaning
        from direct as d, subject as t,
             _bm25(d.lexemes, d.length, q.mean_length, (t.f).terms, (t.f).weights) as alike
    ), scaled_likeness as (
        select *,
               _scaled(in_words, min(in_words) over (), max(in_words) over ()) as words_alike,
               _scaled(in_meaning, min(in_meaning) over (), max(in_meaning) over ())
                   as meaning_alike
        from likeness
    ), fed_back as (
        select *, words_feedback_share * words_alike
                  + meaning_feedback_share * dense_weight * coalesce(meaning_alike, words_alike)
                  as feedback
        from scaled_likeness
    ),
    -- 3. How good the better of the parents before and after it is, if they are in the pool.
    -- Where a document repeats a passage, all get the same, and so the first of them leads.
    flanked as (
        select *, max(subtotal + feedback - whole) over (
            partition by document_id order by position
            range between 1 preceding and 1 following exclude current row) as beside
        from fed_back
    ), placed as (
        select *, neighbours_share * coalesce(
            max(beside) over (partition by document_id, subtotal, feedback), 0) as neighbours
        from flanked
    )
    select parent_id, (best).chunk_id, (best).hybrid_score, (best).dense_score,
           (best).keyword_score, subtotal + feedback + neighbours,
           jsonb_strip_nulls(jsonb_build_object(
               'child', child, 'parent', parent, 'coverage', coverage, 'whole', whole,
               'phrases', phrases, 'feedback', feedback, 'neighbours', neighbours))
    from placed;
end $$;
