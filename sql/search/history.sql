-- Follow-up questions. Earlier turns move the query's vector towards their subject, and its words
-- stay its own, so that a change of subject is not dragged back.

-- The texts whose vectors are added to the query's, with their weights, the most telling first.
create or replace function ragsql._earlier_turns(
    history jsonb, out texts text[], out weights float8[]
)
language plpgsql immutable parallel safe set search_path from current as $$
declare
    question_weights constant float8[] := '{0.5, 0.25, 0.125}';  -- From the latest back.
    answer_weights constant float8[] := '{0.5}';
begin
    if history is null then
        return;
    end if;
    with turns as (
        select turn ->> 'content' as said, turn ->> 'role' = 'user' as is_question,
               row_number() over (partition by turn ->> 'role' order by place desc) as age
        from jsonb_array_elements(history) with ordinality as t(turn, place)
        where turn ->> 'content' ~ '\S'
    )
    select array_agg(_query_text(said)), array_agg(share) into texts, weights from (
        select said, (case when is_question then question_weights else answer_weights end)[age]
        from turns order by is_question desc, age) as weighted(said, share)
    where share is not null;
end $$;

-- The query's vector, moved by the weighted sum of the earlier turns'. A query that has nothing in
-- common with them may be a new subject or just "why?", so it is moved less, but still a little.
create or replace function ragsql._followed_up(query vector, turns vector[], weights float8[])
returns vector
language plpgsql immutable parallel safe set search_path from current as $$
declare
    least_pull constant float8 := 0.35;
    related constant float8 := 0.2;  -- The cosine from which the pull is whole.
    earlier constant vector := (
        select sum(turn * array_fill(weight, array[vector_dims(query)])::vector)
        from unnest(turns, weights) as weighted(turn, weight));
    likeness constant float8 := least(greatest(1 - (query <=> earlier), 0) / related, 1);
    pull constant float8 := least_pull + (1 - least_pull) * likeness;
begin
    return l2_normalize(query + earlier * array_fill(pull, array[vector_dims(query)])::vector);
end $$;
