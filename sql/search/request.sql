-- Reading a request, which is what `find` takes and what `search` makes of its arguments.

-- Each key, with a jsonpath test of its value, and that test in words.
create or replace function ragsql._request_keys() returns jsonb
language plpgsql immutable as $$
declare
    is_text constant text := '$.type() == "string"';
    is_flag constant text := '$.type() == "boolean"';
    is_share constant text := '$.type() == "number" && $ >= 0 && $ <= 1';
    is_count constant text := '$.type() == "number" && $ == $.floor() && $ >= 0 && $ <= 1000';
    list constant text := '$.type() == "array" && $.size() <= %s && !exists($[*] ? (!(%s)))';
    of_text constant text := '@.type() == "string"';
    uris constant text := '@.type() == "array" && @.size() <= 1000000 '
        '&& !exists(@[*] ? (@.type() != "string" && @.type() != "number"))';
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
    return (select jsonb_object_agg(key, array['strict ' || test, wanted]) from (values
        ('query', is_text, 'text'),
        ('collection', is_text || ' || $.size() > 0 && ' || format(list, 20, of_text),
         'a name, or a list of 1 to 20 names'),
        ('k', is_count, 'a whole number from 0 to 1000'),
        ('metadata', '$.type() == "object"', 'an object such as {"team": "ops"}'),
        ('filter', is_text, 'a jsonpath condition such as "$.year >= 2024"'),
        ('embedding', '$.type() like_regex "array|string|object"',
         'a list of numbers, or an object with such a list for each embedder'),
        ('mode', '$ == "hybrid" || $ == "dense" || $ == "keyword"',
         '"hybrid", "dense" or "keyword"'),
        ('dense_weight', is_share, 'a number from 0 (only keywords) to 1 (only meaning)'),
        ('sort', $path$ $ == "relevance"
            || exists($.key ? (@.type() == "string")) && !exists($.keyvalue() ? (
            @.key != "key" && !(@.key == "descending" && @.value.type() == "boolean"))) $path$,
         '"relevance", or an object such as {"key": "modified", "descending": true}'),
        ('facets', format(list, 20, of_names), 'a list of up to 20 metadata keys'),
        ('counts', is_flag, 'true or false'),
        ('exact', is_flag, 'true or false'),
        ('offset', is_count, 'a whole number from 0 to 1000'),
        ('uris', format('exists($ ? (%1$s)) || $.type() == "object" '
                        '&& !exists($.* ? (!(@ == null || %1$s)))', uris),
         'a list of up to 1,000,000 uris, or an object with such a list for each collection'),
        ('tenant', is_text || ' && $ != "" || $.type() == "number"',
         'its value in the table, as text or a number'),
        ('variables', '$.type() == "object"', 'an object such as {"team": "ops"}'),
        ('where', '$.type() == "object"', 'it from Python or over HTTP. In SQL, use filter'),
        ('without', format(list, 100, of_names),
         'a list of up to 100 words or phrases, of up to 200 characters each'),
        ('distinct', is_text || ' && $ != ""', '"document", or a metadata key'),
        ('min_confidence', is_share, 'a number from 0 to 1'),
        ('like', $path$ $.type() like_regex "string|number" || $.collection.type() == "string"
            && $.uri.type() like_regex "string|number"
            && !exists($.keyvalue() ? (@.key != "collection" && @.key != "uri")) $path$,
         'the uri of a document, or an object such as {"collection": "tickets", "uri": "2"}'),
        ('boost', format(list, 20, of_boosts),
         'a list of up to 20 objects such as {"filter": "$.pinned == true", "weight": 0.5} or '
         '{"recent": "modified", "half_life_days": 30, "weight": 0.5}, with weights within 1000'),
        ('typos', is_flag, 'true or false'),
        ('prefix', is_flag, 'true or false'),
        ('quick', is_flag, 'true or false'),
        ('log', is_flag, 'true or false'),
        ('phrases', '$ == "require" || $ == "prefer"', '"require" or "prefer"'),
        ('history', format(list, 1000, of_turns),
         'a list of up to 1000 turns such as {"role": "user", "content": "…"}, where the role is '
         '"user" or "assistant"')
    ) as known(key, test, wanted));
end $$;

create or replace function ragsql._as_vector(embedding jsonb) returns vector
language plpgsql stable strict set search_path from current as $$
begin
    perform (embedding #>> '{}')::halfvec;  -- As the index holds it.
    return embedding #>> '{}';
exception when data_exception or program_limit_exceeded then
    perform _require(false, 'embedding is not a vector', 'Pass a list of 1 to 16,000 numbers.');
end $$;

-- A key whose value is null counts as left out.
create or replace function ragsql._read_request(given jsonb) returns ragsql._request
language plpgsql stable set search_path from current
set plan_cache_mode = force_generic_plan as $$
declare
    scope_keys constant text[] := '{metadata,filter,variables,where,uris,tenant}';
    wrong record;
    r _request;
begin
    given := coalesce(given, '{}');
    select key, value, _request_keys() -> key ->> 1 as wanted into wrong
    from jsonb_each(case jsonb_typeof(given) when 'object' then given end)
    where not _request_keys() ? key or value <> 'null' and jsonb_path_match(
        value, (_request_keys() -> key ->> 0)::jsonpath, silent => true) is not true;
    if found or jsonb_typeof(given) <> 'object' then
        perform _check_options(given, array(select jsonb_object_keys(_request_keys())));
        perform _require(false, format('%s can''t be %s', wrong.key, left(wrong.value::text, 60)),
                         format('Pass %s.', wrong.wanted));
    end if;

    r := jsonb_populate_record(r, given - scope_keys - '{collection,embedding,k,offset}'::text[]);
    r.scope := (
        select jsonb_object_agg(key, value) from jsonb_each(given)
        where key = any(scope_keys) and value <> 'null');
    r.collection := array[coalesce(given ->> 'collection', 'default')];
    if jsonb_typeof(given -> 'collection') = 'array' then
        r.collection := array(
            select distinct jsonb_array_elements_text(given -> 'collection') order by 1);
    end if;
    if coalesce(given ->> 'tenant', _set_tenant()) is not null then  -- Any of them may have it.
        r.scope := coalesce(r.scope, '{}') || jsonb_build_object(
            'collection', r.collection || (given #>> '{like,collection}'));
    end if;
    if jsonb_typeof(given -> 'embedding') = 'object' then
        r.embeddings := given -> 'embedding';
    else
        r.embedding := _as_vector(given -> 'embedding');
    end if;
    r.query := _query_text(r.query);
    r.k := coalesce((given ->> 'k')::numeric, 10);
    r.offset := coalesce((given ->> 'offset')::numeric, 0);
    r.mode := coalesce(r.mode, 'hybrid');
    r.exact := coalesce(r.exact, false);
    r.counts := coalesce(r.counts, true);
    r.typos := coalesce(r.typos, r.mode = 'hybrid') and r.like is null;
    r.distinct := coalesce(r.distinct, case when r.like is not null then 'document' end);
    r.boost := nullif(r.boost, '[]');
    r.history := nullif(r.history, '[]');
    r.min_confidence := nullif(r.min_confidence, 0);
    if r.like is not null and r.query ~ '\S' then
        perform _require(false, 'the request has both query and like', 'Pass one of them.');
    elsif r.query ~ _quoted_pattern() then
        select * into r.required_phrases, r.preferred_phrases from _phrases(r.query, r.phrases);
    elsif _plain(r.query) = ' ' and r.query ~ '\S' and r.history is null then
        r.required_phrases := array[_phrase(r.query)];  -- It is signs alone.
    end if;
    return r;
end $$;

-- The request that a function's arguments make. Its options may be any other keys that a list of
-- hits can use, unless only some are `allowed` beside the tenant.
create or replace function ragsql._request_of(
    query text, name text, embedding vector, options jsonb, arguments jsonb,
    allowed text[] default null
) returns ragsql._request
language plpgsql stable set search_path from current as $$
declare
    r _request;
begin
    if options is not null then
        perform _check_options(options, case when allowed is not null then allowed || '{tenant}' else array(
            select key from jsonb_object_keys(_request_keys()) as key
            where not arguments ? key
                and key <> all('{query,collection,embedding,sort,facets,counts}')) end);
    end if;
    r := _read_request(coalesce(options, '{}') || arguments
                       || jsonb_build_object('query', _query_text(query), 'collection', name));
    r.collection := array[name];
    r.embedding := embedding;
    return r;
end $$;

-- What a request may return of each of its collections.
create or replace function ragsql._scopes(r ragsql._request) returns ragsql._scope[]
language plpgsql stable set search_path from current as $$
declare
    name text;
    s _scope;
    scopes _scope[];
    languages text[];
begin
    foreach name in array r.collection loop
        s := _scope_of(_collection(name), r.scope);
        if s.may_lack_rows then
            perform _warn_of_problem(s.c);
        end if;
        if coalesce(r.query, '') !~ '\S' and num_nonnulls(r.like, r.embedding, r.embeddings) = 0 then
            s := _listed(s);
        end if;
        s.has_phrases := r.required_phrases <> '{}';
        if s.has_phrases or r.without is not null then
            languages := (_statistics(s)).languages;
            s.on_parent := coalesce(nullif(concat_ws(
                ' and ',
                case when s.has_phrases then _with_phrases(s.c, languages, r.required_phrases) end,
                _without_words(s.c, languages, r.without)), ''), 'true');
        end if;
        scopes := scopes || s;
    end loop;
    return scopes;
end $$;
