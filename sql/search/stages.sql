-- The stages of a search, for those who call them one by one.

-- The k best chunks by meaning alone, or by keywords alone. With no other side to find what an
-- index misses, far more of it is read.
create or replace function ragsql._one_sided(q ragsql._query, k integer) returns ragsql.candidate[]
language plpgsql stable set search_path from current as $$
begin
    if q.mode = 'dense' then
        return array(
            select chunk
            from _scored(q, q.embedding, _by_meaning(q, q.embedding, k, breadth => 1000))
            order by (chunk).dense_score desc, (chunk).chunk_id limit k);
    end if;
    return array(
        select chunk from _scored(q, null, _by_keywords(q, k, effort => 2.3))
        where (chunk).keyword_score > 0 order by (chunk).keyword_score desc, (chunk).chunk_id limit k);
end $$;

create or replace function ragsql._first_stage(r ragsql._request, k integer)
returns setof ragsql.candidate
language plpgsql stable set search_path from current set jit = off as $$
begin
    perform _require(k between 0 and 100000, format('k can''t be %s', coalesce(k::text, 'null')),
                     'Pass a whole number from 0 to 100000.');
    return query select * from unnest(_candidates((_queries(r, _scopes(r)))[1], k));
end $$;

create or replace function ragsql.dense_search(
    query text,
    collection text default 'default',
    k integer default 10,
    metadata jsonb default null,
    filter jsonpath default null,
    embedding vector default null,
    options jsonb default null
) returns setof ragsql.candidate
language plpgsql stable set search_path from current set jit = off as $$
begin
    return query select * from _first_stage(_request_of(
        query, collection, embedding, options, allowed => '{exact}', arguments => jsonb_build_object(
            'mode', 'dense', 'metadata', metadata, 'filter', filter)), k);
end $$;
comment on function ragsql.dense_search is 'The k chunks nearest in meaning, by cosine.';

create or replace function ragsql.keyword_search(
    query text,
    collection text default 'default',
    k integer default 10,
    metadata jsonb default null,
    filter jsonpath default null,
    options jsonb default null
) returns setof ragsql.candidate
language plpgsql stable set search_path from current set jit = off as $$
begin
    return query select * from _first_stage(_request_of(
        query, collection, null, options, allowed => '{exact}', arguments => jsonb_build_object(
            'mode', 'keyword', 'phrases', 'require', 'metadata', metadata, 'filter', filter)), k);
end $$;
comment on function ragsql.keyword_search is 'The k best chunks by BM25. Any word may match.';

create or replace function ragsql.hybrid_search(
    query text,
    collection text default 'default',
    k integer default 10,
    metadata jsonb default null,
    filter jsonpath default null,
    embedding vector default null,
    dense_weight float8 default null,
    options jsonb default null
) returns setof ragsql.candidate
language plpgsql stable set search_path from current set jit = off as $$
begin
    return query select * from _first_stage(_request_of(
        query, collection, embedding, options, allowed => '{exact,typos}',
        arguments => jsonb_build_object(
            'dense_weight', dense_weight, 'metadata', metadata, 'filter', filter)), k);
end $$;
comment on function ragsql.hybrid_search is
'The k best chunks by a weighted mean of cosine and BM25, each scaled over the pool.';

-- A caller can name any chunk as a candidate. These are those that it may see, as they are stored.
create or replace function ragsql._visible_candidates(
    s ragsql._scope, candidates ragsql.candidate[]
) returns ragsql.candidate[]
language plpgsql stable set search_path from current set enable_seqscan = off as $$
begin
    execute format($sql$
        select array(
            select (k.document_id, k.parent_id, k.id, hybrid_score, dense_score,
                    keyword_score)::candidate
            from unnest($1) as given, lateral (select * from %s where id = chunk_id offset 0) as k
            where exists (select from %s as d where d.id = k.document_id and %s offset 0))
    $sql$, (s.c).chunks, (s.c).documents, s.visible) into candidates using candidates;
    return candidates;
end $$;

-- A hybrid score runs from 0 to 1 already. A cosine or a BM25 is scaled so among its own kind.
create or replace function ragsql._on_one_scale(parents ragsql._ranked[]) returns ragsql._ranked[]
language plpgsql immutable set search_path from current as $$
begin
    return array(
        select (chunk, scaled, null, null, null, null, null, null)::_ranked from (
            select chunk, coalesce(
                (chunk).hybrid_score, _scaled(score, min(score) over kind, max(score) over kind))
            from unnest(parents)
            window kind as (partition by (chunk).hybrid_score is null, (chunk).dense_score is null)
        ) as given(chunk, scaled)
        order by scaled desc, (chunk).chunk_id);
end $$;

create or replace function ragsql.rerank(
    query text,
    candidates ragsql.candidate[],
    collection text default 'default',
    k integer default 10,
    embedding vector default null,
    options jsonb default null
) returns setof ragsql.hit
language plpgsql stable set search_path from current set jit = off as $$
declare
    r constant _request := _request_of(
        query, collection, embedding, options, jsonb_build_object('k', k), '{dense_weight,typos}');
    queries constant _query[] := _queries(r, _scopes(r));
    parents constant _ranked[] :=
        _on_one_scale(_best_per_parent(_visible_candidates(queries[1].scope, candidates)));
begin
    return query select * from _hits(r, queries, _long_list(
        r, queries, r.k, _reranked(queries[1], parents[:_reranked_size()]),
        parents[_reranked_size() + 1:], is_all => true));
end $$;
comment on function ragsql.rerank is
'The k best parents of some candidates, with what each signal gave them.';
