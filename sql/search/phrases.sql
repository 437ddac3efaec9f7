-- Tests on a parent's exact words: "quoted phrases", words to do without, and a whole identifier.

-- A quote straight after a digit, as in 27" or 15", opens nothing.
create or replace function ragsql._quoted_pattern() returns text
language sql immutable parallel safe
return '(?<![0-9])["“„«][^"“”„«»]*["”“»]';

-- The form in which a phrase is compared: its plain words and, after tabs, its names with signs.
create or replace function ragsql._phrase(quoted text) returns text
language sql immutable parallel safe
return array_to_string(ragsql._plain(quoted) || array(
    select lower(coalesce(m[1], m[2]) collate "C") collate "default"
    from regexp_matches(ragsql._unaccented(quoted), ragsql._signed_pattern(), 'g') as m
), E'\t');

-- A query's phrases, each as _phrase gives it. In a pasted paragraph, quotation marks
-- are mere punctuation, so there they are only preferred.
create or replace function ragsql._phrases(
    query text, choice text, out required text[], out preferred text[]
)
language plpgsql immutable parallel safe set search_path from current as $$
declare
    short_query constant integer := 10;  -- Words outside its quotes. Two Han characters make one.
    most_preferred constant integer := 10;
begin
    required := array(
        select distinct _phrase(quoted[1])
        from regexp_matches(query, _quoted_pattern(), 'g') as quoted
        where _plain(quoted[1]) <> ' ');
    preferred := '{}';
    if required <> '{}' and coalesce(choice = 'prefer', short_query < regexp_count(
        _unaccented(regexp_replace(query, _quoted_pattern(), ' ', 'g')),
        format('[%1$s]{1,2}|[^\s!-/:-@[-`{-~%1$s][^\s%1$s]*', _unspaced())))
    then
        select '{}', required[:most_preferred] into required, preferred;
    end if;
end $$;

-- That a parent's text holds a phrase, given in its plain form, which has no wildcard of LIKE's or
-- of a pattern's. A pattern is ten times as quick as making the text plain, and does for ASCII.
create or replace function ragsql._phrase_condition(phrase text) returns text
language plpgsql immutable parallel safe as $$
declare
    pattern constant text :=
        '(?:^|[^a-z0-9])' || replace(btrim(phrase), ' ', '[^a-z0-9]+') || '(?:$|[^a-z0-9])';
    other_letter constant text := E'[^\x01-\x7F\u00A0\u2010-\u2027\u2190-\u21FF\u2500-\u27BF]';
begin
    return format($sql$
        case when octet_length(p.content) = length(p.content) then p.content collate "C" ~* %L
        else p.content collate "C" ~* %L and _plain(p.content) like %L end
    $sql$, pattern, pattern || '|' || other_letter, '%' || phrase || '%');
end $$;

-- The index finds the parents that have the phrases' words, and their text shows whether the words
-- stand together.
create or replace function ragsql._with_phrases(
    c ragsql._collections, languages text[], phrases text[]
) returns text
language plpgsql stable set search_path from current set client_min_messages = warning as $$
begin
    return concat_ws(' and ',
        (select 'p.lexemes @@ ' || quote_literal(string_agg(test::text, ' | '))
         from unnest(languages) as tag, coalesce(_all_of(array(
             select distinct unnest(_terms_in(c, tag, split_part(whole, E'\t', 1)))
             from unnest(phrases) as whole)), nullif(tag, '')::tsquery) as test
         having count(test) = count(*)),
        (select string_agg(distinct case when place = 1 then _phrase_condition(part)
             else format('strpos(lower(p.content collate "C"), %L) > 0', part) end, ' and ')
         from unnest(phrases) as whole,
              string_to_table(whole, E'\t') with ordinality as t(part, place)));
end $$;

-- A word is left out in all its forms, and a phrase as it is written.
create or replace function ragsql._without_words(
    c ragsql._collections, languages text[], words text[]
) returns text
language plpgsql stable set search_path from current set client_min_messages = warning as $$
declare
    edge constant text := E'[^a-z0-9\u00C0-\u024F]';
begin
    return (
        select 'not (' || nullif(concat_ws(
            ' or ',
            'p.lexemes @@ ' || quote_literal(
                string_agg(distinct _all_of(terms)::text, ' | ') filter (where is_term)),
            'p.content collate "C" ~* ' || quote_literal(  -- PostgreSQL keeps few patterns compiled.
                '(?:^|' || edge || ')(?:'
                || string_agg(distinct btrim(plain), '|') filter (where is_stop_word)
                || ')(?:$|' || edge || ')'),
            string_agg(distinct _with_phrases(c, languages, array[_phrase(word)]), ' or ')
                filter (where not is_term and not is_stop_word)
        ), '') || ')'
        from unnest(words) as word, _plain(word) as plain,
             unnest(languages) as tag, _terms_in(c, tag, word) as terms,
             lateral (select cardinality(terms) = 1 and btrim(plain) !~ ' ',
                             terms = '{}' and word ~ '^[A-Za-z]+$') as kind(is_term, is_stop_word)
        where plain <> ' ');
end $$;

-- The share of the query's preferred phrases that a parent `p` holds, as an expression.
create or replace function ragsql._phrase_share(q ragsql._query) returns text
language plpgsql stable set search_path from current as $$
begin
    if q.preferred_phrases <> '{}' then
        return (
            select format('(%s) / %s::float8', string_agg(
                format('(%s)::integer', _with_phrases(q.c, q.languages, array[phrase])), ' + '
            ), count(*))
            from unnest(q.preferred_phrases) as phrase);
    end if;
    return 'null::float8';
end $$;

-- A test that a parent `p` holds the query whole, if that is one name or one run of Chinese.
create or replace function ragsql._holds_whole(q ragsql._query) returns text
language plpgsql stable set search_path from current as $$
declare
    marks constant text := E' \t\r\n"''`?!,;:()';
    word constant text := regexp_replace(
        lower(rtrim(ltrim(_unaccented(q.text), marks), marks || '.')), '^v([0-9]+\.[0-9])', '\1');
begin
    if word ~ '\s' or length(word) > 200
        or length(_query_lexemes(q.text, _stemmer(q.c, q.language))) < 2
    then
        return 'false';
    end if;
    -- 1.2 is not in 1.2.3. A document's own file name is only among its terms.
    return format($sql$
        (lower(_unaccented(p.prefix || ' ' || p.content)) ~ %L or p.lexemes @@ %L) is true
    $sql$, concat(
        case when word ~ '^[0-9]' then '(?:^|[^a-z0-9.]|[^0-9]\.)v?'
             when word ~ '^[a-z]' then '(?:^|[^a-z0-9])' end,
        regexp_replace(word, '[!-/:-@[-`{-~]', '\\\&', 'g'),
        case when word ~ '[0-9]$' then '(?![a-z0-9]|\.[0-9])'
             when word ~ '[a-z]$' then '(?![a-z0-9])' end),
        case when word ~ '^[a-z0-9]+([-._]+[a-z0-9]+)+$' then _all_of(array[word]) end);
end $$;
