-- Meaning's share of a score, for a query that is not in the language of all the documents.

-- An embedder that knows only English says little of another language, so the keywords must lead.
-- A query is in one if its words say so, or if most of its letters take several bytes.
create or replace function ragsql._is_foreign_to_embedder(q ragsql._query) returns boolean
language sql immutable parallel safe
return (q.c).is_english_only
and (q.language not in ('', '@en') or octet_length(q.text) > 1.5 * length(q.text));

-- Keywords only find text in the query's own language, which is that of their best match. If text
-- in another comes about as near in meaning, they would bury it under chance matches. So this gives
-- how far meaning must take over, from 0 to 1. In a collection of one language, that is always 0.
-- So it is if a text holds every word of the query, which is no chance.
create or replace function ragsql._crossing(q ragsql._query, out share float8)
language plpgsql stable set search_path from current set enable_seqscan = off as $$
declare
    -- By how much the other language's best cosine falls short, where meaning starts to take over
    -- and where it has. A translation's cosine is about 0.04 lower than its original's.
    too_far constant float8 := 0.09;
    as_near constant float8 := 0.03;
    nearest constant integer := 10;
begin
    execute format($sql$
        with found as materialized (
            select k.*, (select language from %s where id = k.document_id) from unnest($1) as k
        ), own as (
            select language from found where keyword_score > 0 and language is not null
            order by keyword_score desc, chunk_id limit 1
        )
        select max(dense_score) filter (where (found.language <> own.language) is not true)
               - max(dense_score) filter (where found.language <> own.language)
        from found, own
        where not exists (
            select from %s where id = any(array(select chunk_id from found))
                and lexemes @@ all(array(select test from unnest($2))))
    $sql$, (q.c).documents, (q.c).chunks) into share using array(
        select chunk from _scored(q, q.embedding, _by_keywords(q, 1, effort => 0.25)
                                                  || _by_meaning(q, q.embedding, nearest, breadth => 64))),
        q.clauses;
    share := least(greatest((too_far - coalesce(share, too_far)) / (too_far - as_near), 0), 1);
end $$;

-- A query that has its vector, with the dense weight that suits it, unless someone has chosen one.
create or replace function ragsql._across_languages(q ragsql._query, is_chosen boolean)
returns ragsql._query
language plpgsql stable set search_path from current as $$
begin
    if _is_foreign_to_embedder(q) then
        q.background := null;  -- To be measured.
        q.dense_weight := case when is_chosen then q.dense_weight else _foreign_dense_weight() end;
    elsif (q.c).embedder = _multilingual_embedder() and q.mode = 'hybrid' and not is_chosen then
        q.crossing := _crossing(q);
        q.dense_weight := q.dense_weight + (1 - q.dense_weight) * q.crossing;
    end if;
    return q;
end $$;

-- What it counts that a parent holds this share of the query. Where meaning has taken over, a large
-- share shows that the keywords were right after all, and a small one is chance.
create or replace function ragsql._coverage(share float8, crossing float8) returns float8
language sql immutable parallel safe
return coalesce(share * (1 + coalesce(crossing, 0) * (2 * share - 1)), 0);
