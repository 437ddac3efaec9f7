-- The arithmetic and the numbers that the stages of a search share.

-- The candidates from each side, and from both. Fewer would scale the scores unsteadily, and more
-- rank the first page no better.
create or replace function ragsql._pool_size() returns integer
language sql immutable parallel safe
return 50;

-- The parents that are reranked. Fewer rank the first page worse, and more hardly better.
create or replace function ragsql._reranked_size() returns integer
language sql immutable parallel safe
return 25;

-- What a parent gets of its best chunk's hybrid score. It was tuned with the shares of _reranked.
create or replace function ragsql._child_share() returns float8
language sql immutable parallel safe
return 0.6;

-- Where a score lies between the lowest and the highest, from 0 to 1.
create or replace function ragsql._scaled(score float8, lowest float8, highest float8)
returns float8
language sql immutable parallel safe
return case
    when highest > lowest then (score - lowest) / (highest - lowest)
    else (score > 0)::integer
end;

-- A text that still waits for its vector stands on its words.
create or replace function ragsql._mixed(dense_weight float8, dense float8, words float8)
returns float8
language sql immutable parallel safe
return dense_weight * coalesce(dense, words) + (1 - dense_weight) * words;

-- The least BM25 that is scaled to 1. Without it one stray word would be, if no candidate has more.
-- The more of the query the collection lacks, the likelier it is that the rest matches by chance.
-- A name is no stray word: it has digits, signs or capitals, or no word of the model's begins so.
create or replace function ragsql._full_score(q ragsql._query) returns float8
language plpgsql stable set search_path from current
set plan_cache_mode = force_generic_plan as $$
declare
    share constant float8 := 0.5;  -- Of the query's weight.
begin
    return (
        select share * sum(weight) * (sum(weight) / sum(weight) filter (where is_held)) ^ 2
        from (select *, terms && q.terms as is_held, rtrim(split_part(terms[1], '@', 1), 'i') as stem
              from unnest(q.clauses)) as clause
        having not bool_or(is_held and (
            is_identifier or stem ~ '^[A-Z]' or (q.c).has_dictionary and not exists (
                select from _model_pieces
                where model_id = (q.c).model_id and piece between stem and stem || chr(1114111)))));
end $$;

-- A score is the sum of its signals, so the two change together.
create or replace function ragsql._with_signal(p ragsql._ranked, name text, value float8)
returns ragsql._ranked
language plpgsql immutable parallel safe as $$
begin
    if value is not null then
        p.score := p.score + value;
        p.signals := p.signals || jsonb_build_object(name, value);
    end if;
    return p;
end $$;

-- A parent with no more than this score, and a signal for what it lost.
create or replace function ragsql._lowered(p ragsql._ranked, name text, highest float8)
returns ragsql._ranked
language plpgsql immutable parallel safe as $$
begin
    if p.score > highest then
        p := ragsql._with_signal(p, name, highest - p.score);
        p.score := highest;  -- The sum may be off by its last digit.
    end if;
    return p;
end $$;
