-- From chunks to the parents that a search returns.

-- Each parent's best candidate, scored as the first stage scored it.
create or replace function ragsql._best_per_parent(candidates ragsql.candidate[])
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

-- A score is the sum of its signals, so the two change together.
create or replace function ragsql._with_signal(p ragsql._ranked_parent, name text, value float8)
returns ragsql._ranked_parent
language plpgsql immutable parallel safe as $$
begin
    if value is not null then
        p.score := p.score + value;
        p.signals := p.signals || jsonb_build_object(name, value);
    end if;
    return p;
end $$;

-- The hits for those of the parents that are in this collection, ranked by their places.
create or replace function ragsql._hits(
    c ragsql._collections, ranked ragsql._ranked_parent[], skipped integer default 0
) returns setof ragsql.hit
language plpgsql stable set search_path from current set enable_seqscan = off as $$
begin
    return query execute format($sql$
        select $2 + r.ordinality::integer, r.score, r.hybrid_score, r.dense_score, r.keyword_score,
               r.signals, d.uri collate "default", d.title, p.heading, p.page, p.start_line,
               p.end_line,
               (select _chunk_text(p.content, start, size, own_text) from %s where id = r.chunk_id),
               p.content, d.metadata, $3, p.document_id, r.parent_id, r.chunk_id
        from unnest($1) with ordinality as r,
        lateral (select * from %s where id = r.parent_id offset 0) as p,
        lateral (select uri, title, metadata from %s where id = p.document_id offset 0) as d
        order by r.ordinality
    $sql$, c.chunks, c.parents, c.documents) using ranked, skipped, c.name;
end $$;
