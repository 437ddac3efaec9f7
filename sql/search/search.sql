-- A plain search, from top to bottom:
--
--   1. The query's text becomes weighted terms and a vector.
--   2. Two indexes name chunks: the best by keywords, and the nearest in meaning.
--   3. Each of those candidates gets both scores, and their mix. This is hybrid_search.
--   4. The best candidates' parents are scored again, by more signals. This is rerank.
--   5. The best of those are read, as hits.
--
-- Filters, typing help, several collections and deep pages are in the other files of this folder.
-- A search calls on them only if it needs them. docs/benchmarks.md has the sets that the numbers
-- here were tuned on, and how much the indexes miss.

create or replace function ragsql.search(
    query text,
    collection text default 'default',
    k integer default 10,
    metadata jsonb default null,
    filter jsonpath default null,
    embedding vector default null,
    mode text default 'hybrid',
    dense_weight float8 default null,
    options jsonb default null
) returns setof ragsql.hit
language plpgsql stable set search_path from current set jit = off as $$
declare
    r constant _request := _request_of(
        query, collection, embedding, options, jsonb_build_object(
            'k', k, 'metadata', metadata, 'filter', filter, 'mode', mode,
            'dense_weight', dense_weight));
begin
    return query select * from _search(r, _scopes(r));
end $$;
comment on function ragsql.search is
'The k parents that answer a query best: hybrid_search, then rerank.';

create or replace function ragsql._search(r ragsql._request, scopes ragsql._scope[])
returns setof ragsql.hit
language plpgsql stable set search_path from current as $$
declare
    queries constant _query[] := _queries(r, scopes);
    listed constant _ranked[] := (_ranking(r, queries, r.offset + r.k)).listed;
begin
    return query select * from _hits(r, queries, listed);
end $$;

-- At least the first `wanted` parents of the list of hits, if it has as many. `best` is all that
-- was reranked.
create or replace function ragsql._ranking(
    r ragsql._request, queries ragsql._query[], wanted integer,
    out listed ragsql._ranked[], out best ragsql._ranked[]
)
language plpgsql stable set search_path from current as $$
declare
    q _query;
    candidates candidate[];
    parents _ranked[];
    rest _ranked[];
    is_all boolean := true;
begin
    foreach q in array queries loop
        candidates := _candidates(q, _pool_size());
        parents := _best_per_parent(candidates);
        best := best || _reranked(q, parents[:_reranked_size()]);
        rest := rest || parents[_reranked_size() + 1:];
        is_all := is_all and cardinality(candidates) < _pool_size();
    end loop;
    if cardinality(queries) = 1 and num_nonnulls(r.boost, r.distinct, r.min_confidence) = 0
        and wanted = (select count(distinct text_digest) from unnest(best[:wanted]))
    then
        listed := best;  -- There are enough, and none repeats another.
    else
        listed := _long_list(r, queries, wanted, best, rest, is_all);
    end if;
end $$;

-- 1. The query ---------------------------------------------------------------------------------

-- A request's query, made ready for each of its collections.
create or replace function ragsql._queries(r ragsql._request, scopes ragsql._scope[])
returns ragsql._query[]
language plpgsql stable set search_path from current as $$
declare
    s _scope;
    q _query;
    queries _query[];
    example record;
begin
    if r.like is not null then
        example := _example(r, scopes);
    end if;
    foreach s in array scopes loop
        if r.like is null then
            q := _with_text(_query_for(s), r.query, r.prefix);
        else
            s := _narrowed(s, case (s.c).id
                when (example.c).id then 'd.uri <> ' || quote_literal(example.uri) end);
            q := _with_text(_query_for(s), example.opening, is_unfinished => false);
            q.embedding := case (s.c).embedder when (example.c).embedder then example.centroid end;
        end if;
        q.mode := r.mode;
        q.is_exact := r.exact;
        q.dense_weight := coalesce(r.dense_weight, _dense_weight(q.c));
        q.preferred_phrases := r.preferred_phrases;
        queries := queries || q;
    end loop;
    -- An error is a word that every scope lacks, and so the last one too.
    if r.typos and (q.lacks_terms or _is_filtered(s) or _is_partial(s) and not s.is_guarded) then
        queries := _corrected(r, queries);
    end if;
    return _with_vectors(r, queries);
end $$;

create or replace function ragsql._query_for(s ragsql._scope) returns ragsql._query
language plpgsql stable set search_path from current as $$
declare
    q _query;
begin
    q.c := s.c;
    q.scope := _with_chunks(s);
    select * into q.chunks, q.mean_length, q.has_deleted, q.has_synonyms, q.languages
    from _statistics(q.scope);
    return q;
end $$;

-- A term weighs by how rare it is, and by the root of how often the query has it.
create or replace function ragsql._with_text(q ragsql._query, text text, is_unfinished boolean)
returns ragsql._query
language plpgsql stable set search_path from current
set plan_cache_mode = force_generic_plan as $$
declare
    most constant integer := 64;  -- The heaviest that the collection holds, and as many others.
    lexemes tsvector;
    typed text[];  -- Some of its words, and the terms that their other spellings have.
    others text[];
    holders bigint[];  -- Of its own terms, and then of those.
    elsewhere jsonb;  -- What other languages hold of its words.
begin
    q.text := text;
    q.language := '';
    q.repeated_weight := 0;
    if q.languages <> '{""}' then
        q.languages := _query_languages(q);
        q.language := q.languages[1];
    end if;
    if cardinality(q.languages) > 1 then
        select * into q.language, elsewhere from _reading(q);
    end if;
    lexemes := _tagged(_query_lexemes(text, _stemmer(q.c, q.language)), q.language);
    select array_agg(s.typed), array_agg(other) into typed, others
    from _other_spellings(q, lexemes) as s;
    holders := array(
        select t.holders from _term_counts(q.scope, tsvector_to_array(lexemes) || others) as t);
    select coalesce(array_agg(term) filter (where is_held), '{}'),
           array_agg(weight) filter (where is_held),
           array_agg(_clause_of(term, weight)) filter (where _is_clause(term, is_held)),
           not bool_and(is_held)
    into q.terms, q.weights, q.clauses, q.lacks_terms
    from (
        select *, row_number() over (partition by is_held order by weight desc, term collate "C")
        from (select lexeme as term, everywhere > 0 as is_held,
                     _idf(everywhere, q.chunks) * sqrt(cardinality(positions)) as weight
              from unnest(lexemes) with ordinality, lateral (
                  select holders[ordinality] + coalesce((elsewhere -> lexeme -> 'holders')::bigint, 0)
              ) as held(everywhere)) as weighted
    ) as numbered
    where row_number <= most;
    if elsewhere is not null then
        q := _with_forms(q, elsewhere);
    end if;
    if q.clauses is null and (q.scope).has_phrases then
        q.clauses := array[_scope_clause()];
    end if;
    q := _with_alternatives(q, typed, others, holders[length(lexemes) + 1:]);
    return case when is_unfinished then _with_completions(q) else q end;
end $$;

-- 2. The indexes -------------------------------------------------------------------------------

-- Chunks among which are the k best by BM25. Common words and long queries cost no more than
-- others, since only so many postings are read. `effort` multiplies that budget.
create or replace function ragsql._by_keywords(q ragsql._query, k integer, effort float8)
returns bigint[]
language plpgsql stable set search_path from current as $$
declare
    -- 15,000 up to 100,000 chunks. Ten times the chunks need under five times the postings.
    budget constant float8 := effort * (15000 * greatest(q.chunks / 100000, 1) ^ 0.67 + 20 * k);
    -- A chunk that none of the heaviest postings names is seldom among the best. They are a quarter
    -- of the least budget, and a smaller share of a larger one.
    heaviest float8 := 5.7 * budget ^ (2 / 3.0);
    long_query constant float8 := 7;  -- Terms. A shorter one's best chunks come in sooner.
    -- The sums are too rough to pick under 50, and exact scores will move about 15 up.
    wanted constant integer := greatest(k, 50) + 15;
    depth integer;
    summed record;
    ids bigint[];
begin
    if _is_only_scope(q) then
        return _chunks_of(q.c, _passing_parents(q.scope, wanted));
    elsif q.is_exact or (q.scope).chunk_ids is not null then
        return _by_all_postings(q, k, wanted, budget);
    elsif (q.scope).is_guarded then
        return array(
            select id from _seen_holders(q.scope, q.terms, wanted, null, q.weights, budget, heaviest));
    elsif not _is_partial(q.scope) then
        heaviest := heaviest * least(cardinality(q.terms) / long_query, 1);
        depth := wanted * case when q.has_deleted then 2 else 1 end;
    end if;
    summed := _sum_postings(q, budget, heaviest, depth);
    ids := case when depth = wanted then summed.ids  -- All of them exist, and may be seen.
                else _first_in_scope(q.scope, summed.ids, wanted) end;
    if cardinality(ids) >= k or summed.postings <= least(heaviest, depth) then
        return ids;  -- There are enough, or else nothing was left out.
    end if;
    return _by_all_postings(q, k, wanted, budget);
end $$;

-- Adding up the postings lists estimates BM25 without reading a chunk.
create or replace function ragsql._sum_postings(
    q ragsql._query, budget float8, heaviest float8, depth integer,
    out ids bigint[], out postings bigint
)
language plpgsql stable set search_path from current set work_mem = '64MB'
set enable_seqscan = off set enable_nestloop = off set enable_mergejoin = off as $$
begin
    execute format(
        'with list as materialized (%s) select array(%s), (select coalesce(sum(size), 0) from list)',
        _postings_lists((q.c).postings || ' where term = any($1)'), _summed_lists())
    into ids, postings using q.terms, q.weights, budget, heaviest, depth;
end $$;

-- Most chunks are in only one list and need no sum, so a join finds the others, and that takes a
-- quarter less time. $3 is the budget, $4 the heaviest postings, and $5 the depth.
create or replace function ragsql._summed_lists() returns text
language sql immutable parallel safe
return $sql$
    with posting as not materialized (
        select unnest(chunk_ids) as id, weight, ahead from list where ahead < $3
    )
    select id from (
        select id, first.weight + sum(later.weight) as weight
        from posting as first join posting as later using (id)
        where first.ahead < $4 and first.ahead < later.ahead
        group by id, first.weight, first.ahead
        union all (
            select unnest(chunk_ids), weight from list where ahead < $4 order by weight desc limit $5)
    ) as summed
    group by id order by max(weight) desc, id limit $5
$sql$;

-- Chunks among which are the k nearest. The HNSW graph is searched at least `breadth` wide.
create or replace function ragsql._by_meaning(
    q ragsql._query, embedding vector, k integer, breadth integer
) returns bigint[]
language plpgsql stable set search_path from current set enable_seqscan = off as $$
declare
    c constant _collections := q.c;
    target constant halfvec := embedding;  -- The cast loads pgvector, and with it these settings.
    ef_search constant text := current_setting('hnsw.ef_search');
    iterative_scan constant text := current_setting('hnsw.iterative_scan');
    -- A graph that holds only each number's sign gives a rougher order.
    wanted constant integer := k * case when _is_quantized(c.dimensions) then 8 else 1 end;
    ids bigint[];
begin
    if target is null then
        return '{}';
    elsif (q.scope).chunk_ids is null and not q.is_exact and _vector_index(c.vectors) is not null
    then
        perform set_config('hnsw.ef_search', least(greatest(wanted, breadth), 1000)::text, true),
                set_config('hnsw.iterative_scan', 'relaxed_order', true);
        execute format(
            'select array(select chunk_id from %s where %s order by %s limit $2)',
            c.vectors, (q.scope).on_chunk, format(case
                when _is_quantized(c.dimensions)
                    then 'binary_quantize(embedding)::bit(%s) <~> binary_quantize($1)'
                else 'embedding::halfvec(%s) <#> $1'
            end, c.dimensions)) into ids using target, wanted;
        perform set_config('hnsw.ef_search', ef_search, true),
                set_config('hnsw.iterative_scan', iterative_scan, true);
    end if;
    -- The graph gives up when what a filter allows is far away.
    return case when cardinality(ids) >= k then ids else _nearest_in_scope(q.scope, target, k) end;
end $$;

-- 3. The candidates ----------------------------------------------------------------------------

-- What scoring needs to know of some chunks.
create or replace function ragsql._read_chunks(c ragsql._collections, ids bigint[], target halfvec)
returns table (
    document_id bigint, parent_id bigint, id bigint, length integer, lexemes tsvector, cosine float8
)
language plpgsql stable set search_path from current set enable_seqscan = off as $$
begin
    return query execute format($sql$
        select document_id, parent_id, id, length, lexemes,
               (select 1 - (embedding <=> $2) from %s where $2 is not null and chunk_id = id)
        from %s where id = any($1)
    $sql$, c.vectors, c.chunks) using ids, target;
end $$;

-- Their exact cosine and BM25. A title that holds the whole query adds more than a text can score.
create or replace function ragsql._scored(q ragsql._query, embedding vector, ids bigint[])
returns table (chunk ragsql.candidate, title_match float8)
language sql stable as $$
    select (k.document_id, k.parent_id, k.id, null, k.cosine,
            case when q.mode = 'dense' then null when ragsql._is_only_scope(q) then 1
                 else words.score + title_match * ragsql._saturated() * total end)::ragsql.candidate,
           title_match
    from (select k.*, total, ragsql._title_match(lexemes, tests, weights, total) as title_match
          from ragsql._title_tests(q.clauses), ragsql._read_chunks(q.c, ids, embedding) as k
          offset 0) as k,
         ragsql._bm25(k.lexemes, k.length, q.mean_length, q.terms, q.weights) as words
$$;

-- The k best chunks.
create or replace function ragsql._candidates(q ragsql._query, k integer)
returns ragsql.candidate[]
language plpgsql stable set search_path from current
set plan_cache_mode = force_generic_plan as $$
declare
    per_side constant integer := greatest(k, _pool_size());
    breadth constant integer := 64;  -- Narrow, as the keywords find most of what the graph misses.
    -- A title's match counts as much as both sides together, unless meaning outweighs words.
    title_share constant float8 := least(2 * (1 - q.dense_weight), 1);
    target vector;
    by_keywords bigint[];
    by_meaning bigint[];
begin
    if q.mode <> 'hybrid' then
        return _one_sided(q, k);
    end if;
    by_keywords := _by_keywords(q, per_side, effort => 1);
    target := coalesce(q.embedding, _stand_in_vector(q, by_keywords));
    by_meaning := _by_meaning(q, target, per_side, breadth);
    return array(
        with pool as (
            select * from (
                select (chunk).*, title_share * title_match as title, row_number() over (
                    order by (chunk).keyword_score desc, (chunk).chunk_id) as place
                from _scored(q, target, by_keywords || by_meaning)
            ) as scored
            where chunk_id = any(by_meaning) or place <= per_side and keyword_score > 0
        ), mixed as (
            select *, (title + _mixed(
                q.dense_weight,
                _scaled(dense_score, min(dense_score) over (), max(dense_score) over ()),
                _scaled(keyword_score, min(keyword_score) over (),
                        greatest(max(keyword_score) over (), q.full_score))
            )) / (1 + max(title) over ()) as score
            from pool
        )
        select (document_id, parent_id, chunk_id, score,
                case when q.embedding is not null then dense_score end, keyword_score)::candidate
        from mixed order by score desc, chunk_id limit k);
end $$;

-- 4. Reranking ---------------------------------------------------------------------------------

-- Each parent, with the score of its best candidate, the best first.
create or replace function ragsql._best_per_parent(candidates ragsql.candidate[])
returns ragsql._ranked[]
language plpgsql immutable set search_path from current
set plan_cache_mode = force_generic_plan as $$
begin
    return array(
        select (chunk, score, null, null, null, null, null, null)::_ranked
        from (select distinct on (parent_id) chunk,
                     coalesce(hybrid_score, dense_score, keyword_score, 0) as score
              from unnest(candidates) as chunk order by parent_id, score desc, chunk_id) as best
        order by score desc, (chunk).chunk_id);
end $$;

-- What ranking needs to know of some parents. The digest is the same for copies of a passage.
create or replace function ragsql._read_parents(
    q ragsql._query, parents ragsql._ranked[], wants_vectors boolean
) returns table (
    chunk ragsql.candidate, first_stage float8, document_id bigint, place integer, length integer,
    lexemes tsvector, text_digest bigint, centroid vector, is_whole boolean, phrase_share float8,
    heading text
)
language plpgsql stable set search_path from current set enable_seqscan = off as $$
begin
    return query execute format($sql$
        select r.chunk, r.score, p.document_id, p.position, p.length, p.lexemes,
               hashtextextended(p.content, hashtext(concat(
                   p.prefix, (select title from %s where id = p.document_id)))),
               (select l2_normalize(sum(embedding::vector)) from %s where $2 and parent_id = p.id),
               %s, %s, coalesce(p.heading, p.prefix)
        from unnest($1) as r, lateral (select * from %s where id = (r.chunk).parent_id offset 0) as p
    $sql$, (q.c).documents, (q.c).vectors, _holds_whole(q), _phrase_share(q), (q.c).parents)
    using parents, wants_vectors;
end $$;

-- A parent's score is the sum of its signals. A signal is a measure, scaled from 0 to 1 among
-- these parents, times its share. The shares were tuned together.
create or replace function ragsql._reranked(q ragsql._query, parents ragsql._ranked[])
returns ragsql._ranked[]
language plpgsql stable set search_path from current
set plan_cache_mode = force_generic_plan as $$
declare
    parent_share constant float8 := 0.4;  -- The mix of cosine and BM25, for all its text.
    coverage_share constant float8 := 0.2;  -- How much of the query it holds, by weight.
    title_share constant float8 := 2;  -- Its title holds the query. This beats a passing mention.
    whole_share constant float8 := 3;  -- It holds an identifier whole. This beats what is above.
    heading_share constant float8 := 4;  -- The query is its heading. This beats even that.
    phrases_share constant float8 := 0.2;  -- It holds what a long query has in quotes.
    words_feedback_share constant float8 := 0.6;  -- It shares words with the leaders.
    meaning_feedback_share constant float8 := 0.8;  -- Or their meaning, as far as meaning counts.
    neighbours_share constant float8 := 0.1;  -- An answer often runs on into the next parent.
    leader_count constant integer := 3;  -- The best parents, which show what the subject is.
    frequent_terms constant integer := 40;  -- Of the leaders'. Looking up more ranks no better.
    subject_terms constant integer := 20;  -- The heaviest of those.
    mean_length constant float8 := 2 * q.mean_length;  -- A parent has about two chunks.
    query_weight constant float8 :=
        (select sum(weight) from unnest(q.weights) as weight) - q.repeated_weight;
begin
    if q.mode <> 'hybrid' then
        return _unranked(q, parents);
    end if;
    return array(
        -- How well the parent answers the query itself.
        with measured as materialized (
            select p.*, inner_product(p.centroid, q.embedding) as cosine, words.score as bm25,
                   words.matched, evidence,
                   _title_match(p.lexemes, tests, weights, total) as title_match,
                   case when _may_match_heading(heading, q.text)
                       then _heading_match(heading, q.text) end as heading_match
            from _title_tests(q.clauses), _read_parents(q, parents, wants_vectors => true) as p,
                 _bm25(p.lexemes, p.length, mean_length, q.terms, q.weights) as words,
                 _evidence(p.lexemes, (chunk).dense_score, q.background, q.clauses)
        ), direct_signals as (
            select chunk, document_id, place, text_digest, evidence, lexemes, length, centroid,
                _child_share() * first_stage as child,
                parent_share * _mixed(
                    q.dense_weight, _scaled(cosine, min(cosine) over (), max(cosine) over ()),
                    _scaled(bm25, min(bm25) over (), greatest(max(bm25) over (), q.full_score))
                ) as parent,
                coverage_share * _coverage(matched / greatest(query_weight, q.full_score), q.crossing)
                    as coverage,
                title_share * title_match as title,
                whole_share * is_whole::integer as whole,
                heading_share * heading_match as heading,
                phrases_share * phrase_share as phrases
            from measured
        ), direct as materialized (
            select *, child + parent + coverage + title + whole + coalesce(heading, 0)
                      + coalesce(phrases, 0) as subtotal
            from direct_signals
        ),
        -- How much it is like the leaders, of which the nth counts for 1/n.
        leaders as materialized (
            select (chunk).chunk_id, lexemes, length, centroid,
                   1::float8 / row_number() over (order by subtotal desc, (chunk).parent_id) as say
            from direct order by say desc limit leader_count
        ), frequent as materialized (
            select lexeme as term,
                   sum(say * _saturation(cardinality(positions), length, mean_length)) as frequency
            from leaders, unnest(lexemes)
            where not (lexeme ^@ '@' or lexeme like '%-')  -- A language's tag, or a word again.
            group by term order by frequency desc, lexeme collate "C" limit frequent_terms
        ), subject as materialized (
            select array_agg(term) as terms, array_agg(weight) as weights, (
                select sum(centroid * array_fill(say, array[(q.c).dimensions])::vector) from leaders
            ) as centroid
            from (select term, frequency * _idf(holders, q.chunks) as weight
                  from _term_counts(q.scope, array(select term from frequent),
                                    array(select chunk_id from leaders))
                  join frequent using (term)
                  order by weight desc, term collate "C" limit subject_terms) as heaviest
        ), likeness as materialized (
            select chunk, document_id, place, text_digest, evidence,
                   child, parent, coverage, title, whole, heading, phrases, subtotal,
                   alike.score as in_words, inner_product(d.centroid, t.centroid) as in_meaning
            from direct as d, subject as t,
                 _bm25(d.lexemes, d.length, mean_length, coalesce(t.terms, '{}'), t.weights) as alike
        ), fed_back as (
            select *, (1 - coalesce(q.crossing, 0))  -- Leaders favour their own language.
                      * (words_feedback_share * words
                         + meaning_feedback_share * q.dense_weight * coalesce(meaning, words))
                      as feedback
            from (select *,
                      _scaled(in_words, min(in_words) over (), max(in_words) over ()) as words,
                      _scaled(in_meaning, min(in_meaning) over (), max(in_meaning) over ()) as meaning
                  from likeness) as scaled
        ),
        -- How good the better of the parents before and after it is, if they are among these.
        -- Where a document repeats a passage, all get the same, and so the first of them leads.
        flanked as (
            select *, max(subtotal + feedback - title - whole - coalesce(heading, 0)) over (
                partition by document_id order by place
                range between 1 preceding and 1 following exclude current row) as beside
            from fed_back
        ), placed as (
            select *, neighbours_share * coalesce(
                max(beside) over (partition by document_id, subtotal, feedback), 0) as neighbours
            from flanked
        )
        select (chunk, subtotal + feedback + neighbours,
                jsonb_strip_nulls(jsonb_build_object(
                    'child', child, 'parent', parent, 'coverage', coverage, 'title', nullif(title, 0),
                    'whole', whole, 'heading', heading, 'phrases', phrases, 'feedback', feedback,
                    'neighbours', neighbours)),
                evidence, text_digest, null, null, null)::_ranked
        from placed order by subtotal + feedback + neighbours desc, (chunk).chunk_id);
end $$;

-- 5. The hits ----------------------------------------------------------------------------------

-- The page that a request asks for.
create or replace function ragsql._hits(
    r ragsql._request, queries ragsql._query[], listed ragsql._ranked[]
) returns setof ragsql.hit
language plpgsql stable set search_path from current set enable_seqscan = off as $$
begin
    return query execute (
        select string_agg(format($sql$
            select $2 + r.ordinality::integer, r.score, (r.chunk).hybrid_score,
                   (r.chunk).dense_score, (r.chunk).keyword_score, r.signals,
                   d.uri collate "default", d.title, p.heading, p.page, p.start_line, p.end_line,
                   (select _chunk_text(p.content, start, size, own_text) from %s
                    where id = (r.chunk).chunk_id),
                   p.content, d.metadata, %L::text, p.document_id, p.id, (r.chunk).chunk_id,
                   _confidence(r.evidence)
            from unnest($1) with ordinality as r,
                 lateral (select * from %s where id = (r.chunk).parent_id offset 0) as p,
                 lateral (select uri, title, metadata from %s where id = p.document_id offset 0) as d
        $sql$, (c).chunks, (c).name, (c).parents, (c).documents), ' union all ') || ' order by 1'
        from unnest(queries)
    ) using listed[r.offset + 1:_page_end(r, cardinality(listed))], r.offset;
end $$;
