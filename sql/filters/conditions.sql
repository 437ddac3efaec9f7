-- From a request's filters to a condition on a document `d`.

create or replace function ragsql._as_jsonpath(filter text, key text) returns jsonpath
language plpgsql stable set search_path from current as $$
declare
    longest constant integer := 200000;  -- The time to read one grows faster than its length.
begin
    perform _require(
        filter is null or length(filter) <= longest,
        format('%s is over %s characters', key, longest),
        'Pass a long list in variables, or as uris.');
    perform _require(
        filter is null or pg_input_is_valid(filter, 'jsonpath'),
        format('%s is not a jsonpath: %s', key, left(filter, 200)),
        'Write a condition such as $.team == "ops" && $.year >= $since, or use where in Python.');
    return filter;
end $$;

-- A filter with each plain value in the place of its variable, where the index can use it.
create or replace function ragsql._with_values(filter jsonpath, variables jsonb) returns jsonpath
language plpgsql stable set search_path from current as $$
declare
    filled text := '';
    token text;
    value jsonb;
begin
    for token in select (regexp_matches(filter::text, '\$?"(?:[^"\\]|\\.)*"|[^"$]+|\$', 'g'))[1]
    loop
        if starts_with(token, '$"') then
            value := variables -> (substr(token, 2)::jsonb #>> '{}');
            perform _require(value is not null, format('variables has no value for %s', token),
                             format('Pass variables such as {%s: "ops"}.', substr(token, 2)));
            token := case
                when jsonb_typeof(value) in ('array', 'object') then token
                when jsonb_typeof(value) = 'number' then format('(%s)', value)
                else value::text
            end;
        end if;
        filled := filled || token;
    end loop;
    return _as_jsonpath(filled, 'the filter with its variables');
end $$;

create or replace function ragsql._path_condition(filter jsonpath, variables jsonb) returns text
language plpgsql stable set search_path from current as $$
begin
    -- Its text has a bracket for each && and ||, and PostgreSQL reads only so many deep.
    perform _require(pg_input_is_valid(filter::text, 'jsonpath'), 'the filter is too deep',
                     'Put brackets around each thousand of its alternatives.');
    if strpos(filter::text, '$"') > 0 then
        filter := _with_values(filter, variables);
    end if;
    if pg_input_is_valid(normalize(filter::text), 'jsonpath') then
        select normalize(filter::text), _composed(variables) into filter, variables;
    end if;
    perform _require(
        jsonb_typeof(jsonb_path_query_first('{}', filter, coalesce(variables, '{}'), true))
            in ('boolean', 'null'),
        format('the filter %s is not a predicate', filter),
        'Write a condition, such as ''$.year >= 2024'' or ''exists($.team)''.');
    if strpos(filter::text, '$"') > 0 and variables is not null then  -- A list is left in it.
        return format('jsonb_path_match(d.facets, %L, %L, true)', filter, variables);
    end if;
    return format('d.facets @@ %L', filter);
end $$;

-- `filters` has a request's keys. Only the documents that are `visible` may be looked at.
create or replace function ragsql._filter_condition(
    c ragsql._collections, visible text, filters jsonb
) returns text
language plpgsql stable set search_path from current as $$
declare
    metadata constant jsonb := nullif(filters -> 'metadata', 'null');
    conditions text[];
begin
    if metadata is not null then
        perform _require(jsonb_typeof(metadata) = 'object', 'metadata is not a JSON object',
                         'Pass an object such as ''{"team": "ops"}''.');
        -- The facets have the index, but there a document's own values stand under these keys.
        conditions := conditions || format(
            'd.facets @> %L and d.metadata @> %L', _composed(metadata - '{uri,title}'::text[]),
            (select coalesce(jsonb_object_agg(key, value), '{}') from jsonb_each(metadata)
             where key in ('uri', 'title', 'modified', 'format', 'dated')));
    end if;
    if filters ->> 'filter' is not null then
        conditions := conditions || _path_condition(
            _as_jsonpath(filters ->> 'filter', 'filter'), nullif(filters -> 'variables', 'null'));
    end if;
    if filters -> 'where' <> 'null' then
        conditions := conditions || _where_condition(c, visible, filters -> 'where');
    end if;
    return coalesce(array_to_string(conditions, ' and '), 'true');
end $$;
