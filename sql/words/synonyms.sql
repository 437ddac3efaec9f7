-- Words and phrases that stand for each other. They widen a query, so no stored text changes.

create or replace function ragsql._longest_synonym() returns integer
language sql immutable parallel safe
return 8;

-- The words of a text in their order, as stems. A stop word stays: "out of office" is no "office".
create or replace function ragsql._stems(content text, language regconfig) returns text[]
language plpgsql immutable parallel safe set search_path from current as $$
begin
    return array(
        select coalesce((tsvector_to_array(to_tsvector(language, word)))[1], word)
        from string_to_table(btrim(_plain(content)), ' ') as word);
end $$;

create or replace function ragsql.set_synonyms(collection text, groups jsonb) returns void
language plpgsql set search_path from current set client_min_messages = warning as $$
declare
    c constant _collections := _writable(collection);
    numbers jsonb;  -- Of the groups that each phrase is in, by its stems.
begin
    perform _require(
        jsonb_path_match(groups, $path$ strict $.type() == "array" && !exists($[*] ? (
            @.type() != "array" || exists(@[*] ? (@.type() != "string")))) $path$),
        'groups is not a list of lists of words',
        'Pass a list such as ''[["car", "automobile"], ["nyc", "new york"]]'', or ''[]''.');
    perform _require(
        jsonb_array_length(groups) <= 10000 and not groups @? 'strict $[*] ? (@.size() > 50)',
        'groups is too large', 'Pass up to 10,000 groups of up to 50 words or phrases.');
    perform _require(
        cardinality(_stems(left(phrase, 200), c.language::regconfig))
            between 1 and _longest_synonym() and length(phrase) <= 200,
        format('%L cannot be a synonym', left(phrase, 60)),
        format('Use 1 to %s words, and up to 200 characters.', _longest_synonym()))
    from jsonb_array_elements(groups) as members, jsonb_array_elements_text(members) as phrase;

    select jsonb_object_agg(stems, places) into numbers from (
        select array_to_string(_stems(phrase, c.language::regconfig), ' ') as stems,
               jsonb_agg(distinct place - 1) as places
        from jsonb_array_elements(groups) with ordinality as g(members, place),
             jsonb_array_elements_text(members) as phrase
        group by 1) as phrases;
    execute format('update %s set synonyms = $1 where true', c.upkeep)
    using case when numbers is not null
               then jsonb_build_object('groups', groups, 'numbers', numbers) end;
end $$;
comment on function ragsql.set_synonyms is
'Replaces a collection''s synonyms with these groups of words or phrases.';

create or replace function ragsql._synonym_groups(c ragsql._collections, out groups jsonb)
language plpgsql stable as $$
begin
    execute format($sql$select coalesce(synonyms -> 'groups', '[]') from %s$sql$, c.upkeep)
    into groups;
end $$;

-- Each word or phrase of a query that has a synonym, with that synonym.
create or replace function ragsql._synonyms_in(c ragsql._collections, query text, tag text)
returns table (typed text, other text)
language plpgsql stable set search_path from current set client_min_messages = warning as $$
declare
    max_characters constant integer := 1000;
    max_synonyms constant integer := 64;
    language constant regconfig := _stemmer(c, tag);
    words text[];
    stems text[];
    synonyms jsonb;
    numbers jsonb;
begin
    execute format($sql$select synonyms || '{}' from %s$sql$, c.upkeep) into synonyms;  -- Unpacked.
    if synonyms is null then
        return;
    end if;
    words := string_to_array(btrim(_plain(left(query, max_characters))), ' ');
    stems := _stems(left(query, max_characters), language);
    numbers := synonyms -> 'numbers';
    if tag <> '' then  -- The phrases that begin as a word does are stemmed anew.
        select jsonb_object_agg(key, places) into numbers from (
            select array_to_string(_stems(phrase, language), ' '), jsonb_agg(distinct number)
            from jsonb_each(numbers) as known, jsonb_array_elements(value) as number,
                 jsonb_array_elements_text(synonyms -> 'groups' -> number::integer) as phrase
            where left(key, 2) in (select left(word, 2) from unnest(words) as word)
            group by 1) as phrases(key, places);
    end if;
    return query
        select array_to_string(words[first:last], ' '), phrase
        from generate_subscripts(stems, 1) as first,
             generate_series(first, least(first + _longest_synonym() - 1, cardinality(stems)))
                 as last,
             jsonb_array_elements(numbers -> array_to_string(stems[first:last], ' ')) as number,
             jsonb_array_elements_text(synonyms -> 'groups' -> number::integer) as phrase
        where _stems(phrase, language) <> stems[first:last]
        limit max_synonyms;
end $$;
