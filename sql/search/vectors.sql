-- Where a query's vector comes from: the caller, a client that has the model, or the model in SQL.

-- The vectors of these texts, from those that a client has sent. If it has not sent them all, this
-- error asks for them, and ragsql._reply passes that on. Null if it has said that it can't embed.
create or replace function ragsql._sent_vectors(sent jsonb, c ragsql._collections, texts text[])
returns vector[]
language plpgsql stable set search_path from current as $$
declare
    key constant text := concat(c.embedder, '@', c.embedder_revision);
    text text;
    vectors vector[];
begin
    if sent -> key = 'null' then
        return null;
    elsif (sent -> key ?& texts) is not true then
        raise exception 'the client must embed the query' using errcode = 'RG001',
            detail = jsonb_build_object(
                'collection', c.name, 'embedder', c.embedder, 'revision', c.embedder_revision,
                'texts', texts, 'runs_in_sql', c.model_id is not null);
    end if;
    foreach text in array texts loop
        vectors := array_append(vectors, (sent -> key ->> text)::vector);
    end loop;
    return vectors;
end $$;

-- The vector of the query's text, moved by the earlier turns. Null if none is wanted, or to be had.
create or replace function ragsql._embedded(r ragsql._request, q ragsql._query) returns vector
language plpgsql stable set search_path from current as $$
declare
    c constant _collections := q.c;
    earlier constant record := _earlier_turns(r.history);
    texts constant text[] := q.text || earlier.texts;
    vectors vector[];
begin
    if q.text !~ '\S' then
        perform _require(r.embeddings is null, 'embedding has no vector for this collection',
                         format('Pass one under its embedder''s name: %s', c.embedder));
        return null;
    elsif r.quick then
        perform _require(r.mode <> 'dense', 'a quick search by meaning alone has no vector',
                         'Pass the query''s vector as embedding, or leave out quick.');
        return null;
    elsif r.sent_vectors is not null and not (r.prefers_sql and c.model_id is not null) then
        vectors := _sent_vectors(r.sent_vectors, c, texts);
    elsif c.model_id is null and r.mode <> 'dense' then
        raise notice 'searching by keywords and their neighbours: % does not run in this database',
            c.embedder using hint = 'Pass the query''s vector as embedding to search by meaning.';
        return null;
    else  -- Each text takes long to embed here, so one earlier turn must do.
        vectors := array(select embed(text, c.name) from unnest(texts[:2]) as text);
    end if;
    return case when cardinality(vectors) > 1
        then _followed_up(vectors[1], vectors[2:], earlier.weights) else vectors[1] end;
end $$;

-- The cosine of a query with a text that has nothing to do with it: about 0 for some embedders, and
-- 0.7 for others. Where it is not known, a low one in a sample of the collection shows it.
create or replace function ragsql._measured_background(q ragsql._query, out cosine float8)
language plpgsql stable set search_path from current set enable_seqscan = off as $$
declare
    s constant _scope := q.scope;  -- Hidden rows are left out, but not those that a filter is.
    low constant float8 := 0.25;  -- Up to three in four of the sample may be on the subject.
    sample_size constant integer := 40;
begin
    execute format($sql$
        select greatest(percentile_disc($3) within group (order by cosine), 0)
        from (select 1 - (embedding <=> $1) as cosine from %s
              where ($2 is null or chunk_id = any((select $2)::bigint[])) and %s
              order by digest limit $4) as sample  -- That order is as good as random.
    $sql$, (q.c).vectors, case when s.is_guarded then s.on_chunk else 'true' end) into cosine
    using q.embedding::halfvec, case when s.is_guarded and s.chunk_ids is not null then array(
        select id from unnest(s.chunk_ids) as id order by hashint8(id) limit sample_size
    ) end, low, sample_size;
end $$;

-- The queries with their vectors, and with what depends on those.
create or replace function ragsql._with_vectors(r ragsql._request, given ragsql._query[])
returns ragsql._query[]
language plpgsql stable set search_path from current as $$
declare
    more_meaning constant float8 := 0.4;  -- For a follow-up, whose subject is in its vector.
    c _collections;
    q _query;
    queries _query[];
    embedders text[];  -- Those of `queries`.
begin
    if r.mode = 'keyword' then
        return given;
    end if;
    foreach q in array given loop
        c := q.c;
        if r.embedding is not null and c.embedder <> embedders[1] then
            perform _require(
                false, 'one embedding can''t serve collections with different embedders',
                'Pass an object with a vector for each embedder''s name, or leave it out.');
        end if;
        q.embedding := coalesce(
            r.embedding, q.embedding, queries[array_position(embedders, c.embedder)].embedding,
            _as_vector(r.embeddings -> c.embedder), _embedded(r, q));
        if vector_dims(q.embedding) <> c.dimensions then
            perform _require(
                false, format('the embedding has %s dimensions, not %s', vector_dims(q.embedding),
                              c.dimensions),
                format('Embed the query with %s, as the collection was.', c.embedder));
        end if;
        q.embedding := case when vector_norm(q.embedding) > 0 then l2_normalize(q.embedding) end;
        if q.embedding is not null then
            q.background := c.background;
            q := _across_languages(q, is_chosen => num_nonnulls(r.dense_weight, c.dense_weight) > 0);
            q.background := coalesce(q.background, _measured_background(q));
            q.full_score := _full_score(q);
        end if;
        if r.history is not null and r.dense_weight is null and q.dense_weight > 0 then
            q.dense_weight := q.dense_weight + more_meaning * (1 - q.dense_weight);
        end if;
        queries := queries || q;
        embedders := embedders || c.embedder;
    end loop;
    return queries;
end $$;

-- What stands in for a query's vector if it has none: the mean of its best keyword matches'.
create or replace function ragsql._stand_in_vector(
    q ragsql._query, chunk_ids bigint[], out centroid vector
)
language plpgsql stable set search_path from current set enable_seqscan = off as $$
declare
    best constant integer := 5;  -- Enough that no one chunk decides, and few enough to be on topic.
begin
    execute format('select l2_normalize(avg(embedding)) from %s where chunk_id = any($1)',
                   (q.c).vectors)
    into centroid using array(
        select (chunk).chunk_id from _scored(q, null, chunk_ids) where (chunk).keyword_score > 0
        order by (chunk).keyword_score desc, (chunk).chunk_id limit best);
end $$;
