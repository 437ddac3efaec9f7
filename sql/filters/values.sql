-- What a facet's value means: its place in an order, and its age.

-- The expressions to order by, for a jsonb expression.
create or replace function ragsql._sort_keys(value text) returns text[]
language sql immutable parallel safe
return array[value];

-- 1 for now or later, and half as much for each half-life before. What is no ISO date gives 0.
create or replace function ragsql._recency(moment text, half_life_days float8) returns float8
language plpgsql stable parallel safe set timezone = 'UTC' as $$
declare
    most_halvings constant integer := 100;  -- Many more would underflow.
begin
    if moment ~ '^\d{4}-\d\d-\d\d' and pg_input_is_valid(moment, 'timestamptz') then
        return 0.5 ^ least(most_halvings, greatest(
            extract(epoch from now() - moment::timestamptz) / 86400 / half_life_days, 0));
    end if;
    return 0;
end $$;
