-- Reading a request, which is what `find` takes and what `search` makes of its arguments.

-- Each key, with a jsonpath test of its value, and that test in words.
create or replace function ragsql._request_keys()
returns table (key text, is_option boolean, test text, wanted text)
language plpgsql immutable as $$
declare
    is_text constant text := '$.type() == "string"';
    is_flag constant text := '$.type() == "boolean"';
    is_share constant text := '$.type() == "number" && $ >= 0 && $ <= 1';
    is_count constant text := '$.type() == "number" && $ == $.floor() && $ >= 0 && $ <= 1000';
    list constant text := '$.type() == "array" && $.size() <= %s && !exists($[*] ? (!(%s)))';
    of_text constant text := '@.type() == "string"';
    of_names constant text := '@.type() == "string" && @ like_regex "^.{1,200}$"';
    of_turns constant text := $path$
        exists(@ ? (@.role like_regex "^(user|assistant)$" && @.content.type() == "string"))
            && @.type() == "object"
    $path$;
    of_boosts constant text := $path$
        @.type() == "object" && exists(@.keyvalue() ? (@.key == "weight"))
        && (exists(@.keyvalue() ? (@.key == "filter"))
                && !exists(@.keyvalue() ? (@.key != "filter" && @.key != "weight"))
            || exists(@.keyvalue() ? (@.key == "recent"))
                && exists(@.keyvalue() ? (@.key == "half_life_days"))
                && !exists(@.keyvalue() ? (@.key == "filter")))
        && !exists(@.keyvalue() ? (!(
            @.key like_regex "^(filter|recent)$" && @.value.type() == "string"
            || @.value.type() == "number" && (
                @.key == "weight" && @.value.abs() <= 1000
                || @.key == "half_life_days" && @.value >= 0.0001 && @.value <= 1000000))))
    $path$;
begin
    return query values
        ('query', false, is_text, 'text'),
        ('collection', false, is_text || ' || $.size() > 0 && ' || format(list, 20, of_text),
         'a name, or a list of 1 to 20 names'),
        ('k', false, is_count, 'a whole number from 0 to 1000'),
        ('metadata', false, '$.type() == "object"', 'an object such as {"team": "ops"}'),
        ('filter', false, is_text, 'a jsonpath condition such as "$.year >= 2024"'),
        ('embedding', false, '$.type() like_regex "array|string|object"',
         'a list of numbers, or an object with such a list for each embedder'),
        ('mode', false, '$ == "hybrid" || $ == "dense" || $ == "keyword"',
         '"hybrid", "dense" or "keyword"'),
        ('dense_weight', false, is_share, 'a number from 0 (only keywords) to 1 (only meaning)'),
        ('sort', false, $path$ exists($.key ? (@.type() == "string")) && !exists($.keyvalue() ? (
            @.key != "key" && !(@.key == "descending" && @.value.type() == "boolean"))) $path$,
         'an object such as {"key": "modified", "descending": true}'),
        ('facets', false, format(list, 20, of_names), 'a list of up to 20 metadata keys'),
        ('exact', true, is_flag, 'true or false'),
        ('offset', true, is_count, 'a whole number from 0 to 1000'),
        ('uris', true, format(list, 1000000, of_text), 'a list of up to 1,000,000 uris, as text'),
        ('variables', true, '$.type() == "object"', 'an object such as {"team": "ops"}'),
        ('where', true, '$.type() == "object"', 'a condition as the Python client reads it'),
        ('without', true, format(list, 100, of_names),
         'a list of up to 100 words or phrases, of up to 200 characters each'),
        ('distinct', true, is_text || ' && $ != ""', '"document", or a metadata key'),
        ('min_confidence', true, is_share, 'a number from 0 to 1'),
        ('like', true, is_text, 'the uri of a document'),
        ('boost', true, format(list, 20, of_boosts),
         'a list of up to 20 objects such as {"filter": "$.pinned == true", "weight": 0.5} or '
         '{"recent": "modified", "half_life_days": 30, "weight": 0.5}, with weights within 1000'),
        ('typos', true, is_flag, 'true or false'),
        ('prefix', true, is_flag, 'true or false'),
        ('quick', true, is_flag, 'true or false'),
        ('phrases', true, '$ == "require" || $ == "prefer"', '"require" or "prefer"'),
        ('history', true, format(list, 1000, of_turns),
         'a list of up to 1000 turns such as {"role": "user", "content": "…"}, where the role is '
         '"user" or "assistant"');
end $$;

create or replace function ragsql._as_vector(embedding jsonb) returns vector
language plpgsql stable set search_path from current as $$
begin
    perform (embedding #>> '{}')::halfvec;  -- As the index holds it.
    return embedding #>> '{}';
exception when data_exception or program_limit_exceeded then
    perform _require(false, 'embedding is not a vector', 'Pass a list of 1 to 16,000 numbers.');
end $$;

-- A key whose value is null counts as left out.
create or replace function ragsql._read_request(given jsonb, only_options boolean)
returns ragsql._request
language plpgsql stable set search_path from current as $$
declare
    wrong record;
    r _request;
begin
    if given is not null then
        select key, value, wanted into wrong
        from jsonb_each(case jsonb_typeof(given) when 'object' then given end)
        left join (select * from _request_keys() where is_option or not only_options) as known
            using (key)
        where wanted is null or value <> 'null'
            and jsonb_path_match(value, ('strict ' || test)::jsonpath, silent => true) is not true;
        if jsonb_typeof(given) <> 'object' or found and wrong.wanted is null then
            perform _check_options(
                given, array(select key from _request_keys() where is_option or not only_options));
        elsif found then
            perform _require(
                false, format('%s can''t be %s', wrong.key, left(wrong.value::text, 60)),
                format('Pass %s.', wrong.wanted));
        end if;

        r := jsonb_populate_record(r, given - '{collection,filter,embedding,k,offset}'::text[]);
        r.collection := case jsonb_typeof(given -> 'collection')
            when 'string' then array[given ->> 'collection']
            when 'array' then array(
                select distinct jsonb_array_elements_text(given -> 'collection') order by 1)
        end;
        r.k := (given ->> 'k')::numeric;
        r.offset := (given ->> 'offset')::numeric;
        r.filter := _as_jsonpath(given ->> 'filter', 'filter');
        if jsonb_typeof(given -> 'embedding') = 'object' then
            r.embeddings := given -> 'embedding';
        else
            r.embedding := _as_vector(given -> 'embedding');
        end if;
    end if;
    r.collection := coalesce(r.collection, '{default}');
    r.k := coalesce(r.k, 10);
    r.offset := coalesce(r.offset, 0);
    r.mode := coalesce(r.mode, 'hybrid');
    r.exact := coalesce(r.exact, false);
    r.distinct := coalesce(r.distinct, case when r.like is not null then 'document' end);
    return r;
end $$;
