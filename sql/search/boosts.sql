-- What a request's boosts add to the score of a document `d`, and what `distinct` compares.

-- As an expression, which is null if there are none.
create or replace function ragsql._boost(r ragsql._request) returns text
language plpgsql stable set search_path from current as $$
begin
    return coalesce((
        select string_agg(format('(%s)::float8 * %s', round(weight, 30), case
            when filter is null then format(
                '_recency(_facet(d.typed, %L), %s)', recent, half_life_days)
            else format('(%s is true)::integer', _path_condition(
                _as_jsonpath(filter, 'the filter of a boost'), r.scope -> 'variables'))
        end), ' + ')
        from jsonb_to_recordset(r.boost)
            as b(filter text, recent text, half_life_days float8, weight numeric)
    ), 'null::float8');
end $$;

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
