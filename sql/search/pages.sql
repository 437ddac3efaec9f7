-- One list of hits, of which a page is a slice. It is built in rounds, each from a larger pool than
-- the last. No round depends on how many hits are wanted, and none changes what an earlier settled.

create or replace function ragsql._longest_list() returns integer
language sql immutable parallel safe
return 1000;

-- What the hits must differ in, as an expression. A document that lacks the key stands alone.
create or replace function ragsql._distinct_value(r ragsql._request) returns text
language sql stable parallel safe
return case
    when r."distinct" is null then 'null::jsonb'
    when r."distinct" = 'document' then 'to_jsonb(d.id)'
    else format(
        'coalesce(_facet(d.facets, %L), jsonb_build_object(%L, d.id))', r."distinct", 'document'
    )
end;

-- The parents of a collection's best `size` chunks, ranked, and whether it has no more.
create or replace function ragsql._pool(
    r ragsql._request, s ragsql._question, size integer,
    out ranked ragsql._ranked_parent[], out is_all boolean
)
language plpgsql stable set search_path from current as $$
declare
    pool candidate[];
begin
    case r.mode
    when 'hybrid' then
        pool := array(select k from _hybrid(s, size, r.exact) as k);
        ranked := array(select p from _ranked(s, pool) as p);
    when 'dense' then
        pool := array(select k from _dense(s, size, r.exact) as k);
    when 'keyword' then
        pool := array(select k from _keyword(s, size, r.exact) as k);
    end case;
    ranked := coalesce(ranked, array(select p from _best_per_parent(pool) as p));
    is_all := cardinality(pool) < size;
end $$;

-- What the list needs to read about some ranked parents. The query that weighs it keeps its plan.
create or replace function ragsql._parent_details(
    r ragsql._request, c ragsql._collections, ranked ragsql._ranked_parent[]
) returns table (
    parent ragsql._ranked_parent, document_id bigint, lexemes tsvector, boost float8,
    text_digest bigint, distinct_value jsonb
)
language plpgsql stable set search_path from current set enable_seqscan = off as $$
begin
    return query execute format($sql$
        select ranked, d.id, p.lexemes, %s,
               hashtextextended(p.content, hashtext(p.prefix || coalesce(d.title, ''))), %s
        from unnest($1) as ranked,
             lateral (select * from %s where id = ranked.parent_id offset 0) as p,
             lateral (select * from %s where id = p.document_id offset 0) as d
    $sql$, _boost(r), _distinct_value(r), c.parents, c.documents) using ranked;
end $$;

-- Ranked parents, with all that decides their places in the list.
create or replace function ragsql._entries(
    r ragsql._request, s ragsql._question, ranked ragsql._ranked_parent[], round integer
) returns setof ragsql._entry
language plpgsql stable set search_path from current
set plan_cache_mode = force_generic_plan as $$
begin
    return query
        select parent, document_id, round, evidence, boost, text_digest, distinct_value
        from _parent_details(r, s.c, ranked) as d,
             _evidence(d.lexemes, (parent).dense_score, s.background, (s.q).needs);
end $$;

-- Each collection's scores have a scale of their own. This moves them to that of the evidence, and
-- keeps their order: the nth best score becomes the nth best evidence.
create or replace function ragsql._comparable(entries ragsql._entry[]) returns ragsql._entry[]
language plpgsql immutable set search_path from current as $$
declare
    best constant float8[] := array(select evidence from unnest(entries) order by 1 desc);
begin
    return array(
        select (_with_signal(parent, 'collection', best[place] - (parent).score),
                document_id, round, evidence, boost, text_digest, distinct_value)::_entry
        from (select *, row_number() over (order by (parent).score desc, (parent).chunk_id) as place
              from unnest(entries)) as e);
end $$;

-- The entries so far with those of one more round, which score no higher than any earlier one.
create or replace function ragsql._extended(entries ragsql._entry[], fresh ragsql._entry[])
returns ragsql._entry[]
language plpgsql immutable set search_path from current as $$
declare
    lowest constant float8 := (select min((parent).score) from unnest(entries));
begin
    return entries || array(
        select (_with_signal(parent, 'depth', nullif(
                    least(lowest - max((parent).score) over (), 0), 0)),
                document_id, round, evidence, boost, text_digest, distinct_value)::_entry
        from unnest(fresh)
        where (parent).parent_id not in (select (e.parent).parent_id from unnest(entries) as e));
end $$;

-- The entries in their final order, as far as no later round can change it.
create or replace function ragsql._settled(
    r ragsql._request, entries ragsql._entry[], is_all boolean
) returns ragsql._entry[]
language plpgsql immutable set search_path from current as $$
declare
    -- The round in which the confident hits ran out.
    last_confident constant integer := coalesce(
        (select min(round) from unnest(entries) where _is_doubtful(evidence)),
        case when is_all then (select max(round) from unnest(entries)) end);
begin
    return array(
        with boosted as (
            select *, row_number() over (
                order by round, (parent).score + coalesce(boost, 0) desc, (parent).chunk_id) as place
            from unnest(entries)
            where _confidence(evidence) >= coalesce(r.min_confidence, 0)
        ), varied as (
            select distinct on (coalesce(distinct_value, to_jsonb(place))) * from boosted
            order by coalesce(distinct_value, to_jsonb(place)), place
        ), copies as (
            select *, row_number() over (partition by text_digest order by place) > 1 as is_copy
            from varied
        ),
        -- A copy waits for the confident hits, and doubtful ones wait behind it.
        queued as (
            select *, (is_copy or _is_doubtful(evidence)) and bool_or(is_copy) over (order by place)
                          as waits
            from copies
        ), ordered as (
            select *, _with_signal(parent, 'boost', boost) as scored, row_number() over (
                order by greatest(round, case when waits then last_confident end), waits, place
            ) as rank
            from queued where not waits or last_confident is not null
        )
        select (_with_signal(scored, 'moved', nullif(
                    min((scored).score) over (order by rank) - (scored).score, 0)),
                document_id, round, evidence, boost, text_digest, distinct_value)::_entry
        from ordered order by rank);
end $$;

-- At least the first `wanted` entries of the list, if it has as many. `first_pool` is all that the
-- first round found.
create or replace function ragsql._list(
    r ragsql._request, questions ragsql._question[], wanted integer,
    out listed ragsql._entry[], out first_pool ragsql._entry[]
)
language plpgsql stable set search_path from current as $$
declare
    first_size constant integer := 50;  -- Chunks. A larger pool ranks the first page no better.
    growth constant integer := 4;
    largest_size constant integer := 12800;  -- Enough for the longest list.
    size integer := first_size;
    round integer := 0;
    entries _entry[] := '{}';
    fresh _entry[];
    new _entry[];
    s _question;
    pool record;
    is_all boolean;
begin
    loop
        fresh := '{}';
        is_all := true;
        foreach s in array questions loop
            if r.distinct is not null and entries <> '{}' then  -- One value could fill every pool.
                s.conditions.on_document := format(
                    '%s and %s <> all(%L::jsonb[])', (s.conditions).on_document, _distinct_value(r),
                    array(select distinct distinct_value from unnest(entries)));
                s.scope := _chunks_in_scope(s.c, s.conditions);
            end if;
            pool := _pool(r, s, size);
            new := array(select e from _entries(r, s, pool.ranked, round) as e);
            fresh := fresh || case when cardinality(questions) = 1 then new
                                   else _comparable(new) end;
            is_all := is_all and pool.is_all;
        end loop;
        entries := _extended(entries, fresh);
        first_pool := coalesce(first_pool, fresh);
        is_all := is_all or size >= largest_size or (
            select max(_confidence(evidence)) < r.min_confidence from unnest(fresh)) is true;

        -- A boost can lift a parent from further down, so its first round takes a second pool.
        if is_all or size > first_size or coalesce(r.boost, '[]') = '[]' then
            listed := _settled(r, entries, is_all);
            exit when is_all or cardinality(listed) >= least(wanted, _longest_list());
            round := round + 1;
        end if;
        size := case
            when r.distinct is null then size * growth
            else first_size + growth * (select count(distinct distinct_value) from unnest(entries))
        end;
    end loop;
    listed := listed[:_longest_list()];
end $$;

-- The hits of the page that a request asks for.
create or replace function ragsql._page(
    r ragsql._request, questions ragsql._question[], listed ragsql._entry[]
) returns setof ragsql.hit
language plpgsql stable set search_path from current as $$
declare
    page constant _ranked_parent[] :=
        array(select parent from unnest(listed[r.offset + 1:r.offset + r.k]));
begin
    return query
        select h.* from unnest(questions) as s, _hits(s.c, page, r.offset) as h order by h.rank;
end $$;
