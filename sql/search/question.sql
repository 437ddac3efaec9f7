-- From a request to a question for each of its collections.

-- What stands for a document when others like it are wanted: its opening, and its mean vector.
create or replace function ragsql._example(
    r ragsql._request, out content text, out embedder text, out embedding vector
)
language plpgsql stable set search_path from current set enable_seqscan = off as $$
declare
    c _collections;
begin
    for c in select one.* from unnest(r.collection) as name, _collection(name) as one loop
        execute format($sql$
            select _query_text(concat_ws(' ', title, _query_text(content))), $2, (
                select l2_normalize(sum(v.embedding::vector))
                from %s as p join %s as v on v.parent_id = p.id where p.document_id = d.id)
            from %s as d where uri = $1 and %s
        $sql$, c.parents, c.vectors, c.documents, _visibility(c))
        into content, embedder, embedding using r.like, c.embedder;
        exit when content is not null;
    end loop;
    perform _require(content is not null, format('like names no document: %s', left(r.like, 200)),
                     'Pass the uri of a hit.');
end $$;

-- Each embedder gives a text its own least cosine: about 0 for the default, and 0.7 for some. A low
-- one in a sample of the collection shows where that lies. A digest's order is as good as random.
create or replace function ragsql._background(
    c ragsql._collections, embedding vector, scope ragsql._allowed_chunks, out cosine float8
)
language plpgsql stable set search_path from current set enable_seqscan = off as $$
begin
    if embedding is null or c.embedder = _default_embedder() and c.language ~ 'english' then
        cosine := 0;
        return;
    end if;
    execute format($sql$
        select greatest(percentile_disc(0.25) within group (order by cosine), 0)
        from (select 1 - (embedding <=> $1) as cosine from %s
              where $2 is null or chunk_id = any((select $2)::bigint[])
              order by digest limit 40) as sample
    $sql$, c.vectors) into cosine
    -- Under a policy, the few visible rows would take long to come across.
    using embedding::halfvec, case when row_security_active(c.vectors) then scope.chunk_ids end;
end $$;

-- The least BM25 that counts as a perfect match. Scaled from the pool alone, one stray word would.
-- The more of the query the collection lacks, the likelier it is that the rest matches by chance.
-- A name is no stray word: it has digits, signs or capitals, or no word of the model's begins so.
create or replace function ragsql._fair_match(s ragsql._question) returns float8
language plpgsql stable set search_path from current as $$
declare
    share constant float8 := 0.5;  -- Of the query's weight.
    has_dictionary constant boolean := _has_dictionary(s.c);
begin
    return (
        select share * sum(weight) * (sum(weight) / sum(weight) filter (where is_held)) ^ 2
        from (select *, terms && (s.q).terms as is_held, rtrim(terms[1], 'i') as stem
              from unnest((s.q).needs)) as need
        having not bool_or(is_held and (
            is_identifier or stem ~ '^[A-Z]' or has_dictionary and not exists (
                select from _model_pieces
                where model_id = (s.c).model_id and piece between stem and stem || chr(1114111)))));
end $$;

-- A question with this wording.
create or replace function ragsql._worded(r ragsql._request, s ragsql._question, query text)
returns ragsql._question
language plpgsql stable set search_path from current as $$
begin
    s.query := query;
    s.q := _query_terms(s.c, query);
    if r.prefix and r.like is null then
        s.q := _completed(s);
    end if;
    return s;
end $$;

-- The questions as they were typed, so far without their vectors.
create or replace function ragsql._as_typed(r ragsql._request) returns ragsql._question[]
language plpgsql stable set search_path from current as $$
declare
    more_meaning constant float8 := 0.4;  -- For a follow-up, whose subject is in its vector.
    example record;
    name text;
    s _question;
    questions _question[] := '{}';
begin
    if r.like is not null then
        perform _require(coalesce(r.query !~ '\S', true), 'the request has both query and like',
                         'Pass one of them.');
    end if;
    select * into example from _example(r) where r.like is not null;
    s.preferred_phrases := (_phrases(r)).preferred;
    foreach name in array r.collection loop
        s.c := _collection(name);
        s.dense_weight := _chosen_weight(s.c, r.dense_weight);
        if r.history <> '[]' and r.dense_weight is null and s.dense_weight > 0 then
            s.dense_weight := s.dense_weight + more_meaning * (1 - s.dense_weight);
        end if;
        s.embedding := case when example.embedder = (s.c).embedder then example.embedding end;
        s.conditions := _conditions_of(s.c, r);
        s.scope := _chunks_in_scope(s.c, s.conditions);
        questions := questions || _worded(r, s, coalesce(example.content, r.query));
    end loop;
    return questions;
end $$;

-- The caller's vector, or else the model's. Null if neither is to be had.
create or replace function ragsql._query_vector(
    r ragsql._request, s ragsql._question, embedding vector
) returns vector
language plpgsql stable set search_path from current as $$
declare
    c constant _collections := s.c;
begin
    if embedding is not null then
        perform _require(
            vector_dims(embedding) = c.dimensions,
            format('the embedding has %s dimensions, not %s', vector_dims(embedding), c.dimensions),
            format('Embed the query with %s, as the collection was.', c.embedder));
        return case when vector_norm(embedding) > 0 then l2_normalize(embedding) end;
    elsif (s.query ~ '\S') is not true then
        return null;
    elsif r.quick then
        perform _require(r.mode <> 'dense', 'a quick search by meaning alone has no vector',
                         'Pass the query''s vector as embedding, or leave out quick.');
        return null;
    elsif c.model_id is null and r.mode <> 'dense' then
        raise notice 'searching by keywords and their neighbours: % does not run in this database',
            c.embedder using hint = 'Pass the query''s vector as embedding to search by meaning.';
        return null;
    end if;
    embedding := embed(s.query, c.name);
    if r.history is null then
        return embedding;
    end if;
    -- Each text takes long to embed here, so one earlier turn must do.
    return coalesce((
        select _followed_up(
            embedding, embed(content, c.name) * array_fill(weight, array[c.dimensions])::vector)
        from (select * from _earlier_turns(r.history) limit 1) as turn), embedding);
end $$;

create or replace function ragsql._with_vectors(r ragsql._request, given ragsql._question[])
returns ragsql._question[]
language plpgsql stable set search_path from current as $$
declare
    s _question;
    questions _question[] := '{}';
begin
    foreach s in array given loop
        perform _require(
            r.embedding is null or ((given[1]).c).embedder = (s.c).embedder,
            'one embedding can''t serve collections with different embedders',
            'Pass an object with a vector for each embedder''s name, or leave it out.');
        s.embedding := case when r.mode <> 'keyword' then _query_vector(r, s, coalesce(
            r.embedding, s.embedding, _as_vector(r.embeddings -> (s.c).embedder), (
                select other.embedding from unnest(questions) as other
                where (other.c).embedder = (s.c).embedder limit 1))) end;
        s.background := _background(s.c, s.embedding, s.scope);
        s.fair_match := case when s.embedding is not null then _fair_match(s) end;
        questions := questions || s;
    end loop;
    return questions;
end $$;
