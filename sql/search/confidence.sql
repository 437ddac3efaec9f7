-- Whether a hit is worth showing. A score only compares it with the others that the search found.

-- The evidence for a parent, of which 1 is enough. Meaning or words can each give that alone.
-- docs/benchmarks.md says how well it tells questions on a collection's subject from others.
create or replace function ragsql._evidence(
    lexemes tsvector, cosine float8, background float8, clauses ragsql._clause[]
) returns table (evidence float8)
language sql immutable parallel safe
begin atomic
    select
        -- To a model, one order number means much the same as another. But a figure that is only
        -- a detail of a long question takes little away.
        (1 - lacking * least(lacking / main_part, 1) ^ 2) * case
            when cosine is null then (held / enough_held_alone) ^ 2
            -- A few words may all be there by chance, so they add less than many do.
            else greatest(
                greatest(closeness, 0) / enough_closeness + held * words / (words + 1),
                held / nearly_all
            )
        end
    from (
        select
            0.47::float8 as enough_closeness,
            0.95::float8 as nearly_all,  -- Of the query's weight. Then meaning need not agree.
            0.5::float8 as enough_held_alone,  -- With no vector, words are all there is.
            count(*) as words,
            0.5::float8 as main_part,  -- Of the query's weight.
            (cosine - background) / greatest(1 - background, 0.01) as closeness,
            coalesce(sum(weight) filter (where lexemes @@ test) / sum(weight), 0) as held,
            coalesce(
                sum(weight) filter (where is_identifier and not lexemes @@ test) / sum(weight), 0
            ) as lacking
        from unnest(clauses)
    ) as share;
end;

-- From 0 to 1, and 0.5 where the evidence is just enough.
create or replace function ragsql._confidence(evidence float8) returns float8
language sql immutable parallel safe
return 1 / (1 + exp(4 * (1 - evidence)));

create or replace function ragsql._is_doubtful(evidence float8) returns boolean
language sql immutable parallel safe
return evidence < 1;
