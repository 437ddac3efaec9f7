-- Tests on a parent's exact words: "quoted phrases", words to do without, and a whole identifier.

-- A quote straight after a digit, as in 27" or 15", opens nothing.
create or replace function ragsql._quoted_pattern() returns text
language sql immutable parallel safe
return '(?<![0-9])["“„«][^"“”„«»]*["”“»]';

-- The form in which a phrase is compared: its plain words and, after tabs, what a text must hold to
-- the letter. That is its emoji and its names with signs, or all of it if it is signs alone.
create or replace function ragsql._phrase(quoted text) returns text
language plpgsql immutable parallel safe set search_path from current as $$
declare
    plain constant text := _plain(_bare_versions(quoted));
    literals constant text[] := array(
        select lower(coalesce(m[1], m[2]) collate "C") collate "default"
        from regexp_matches(_unaccented(quoted), _signed_pattern(), 'g') as m
        union all
        select m[1] from regexp_matches(quoted, _emoji(), 'g') as m);
begin
    return array_to_string(plain || case
        when plain = ' ' and literals = '{}' then array[btrim(quoted, E' \t\r\n')]
        else literals end, E'\t');
end $$;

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
        select distinct _phrase(quoted)
        from regexp_matches(query, _quoted_pattern(), 'g') as m, substr(left(m[1], -1), 2) as quoted
        where quoted ~ '\S');
    preferred := '{}';
    if required <> '{}' and coalesce(choice = 'prefer', short_query < regexp_count(
        _unaccented(regexp_replace(query, _quoted_pattern(), ' ', 'g')),
        format('[%1$s]{1,2}|[^\s!-/:-@[-`{-~%1$s][^\s%1$s]*', _unspaced())))
    then
        select '{}', required[:most_preferred] into required, preferred;
    end if;
end $$;

-- A phrase of up to so many characters is found in other spellings too. A longer one was pasted.
create or replace function ragsql._longest_typed_phrase() returns integer
language sql immutable parallel safe
return 100;

-- A pattern for a plain phrase, in which _ is a character between words. Letters may be joined or
-- apart. Digits may be so only where they are grouped by thousands, or in a phone number.
create or replace function ragsql._phrase_pattern(phrase text) returns text
language plpgsql immutable parallel safe set search_path from current as $$
begin
    if length(phrase) > _longest_typed_phrase() then
        return regexp_replace(replace(phrase, ' ', '_+'), '(^|\+)(?=[0-9]+_\+[0-9])', '\1v?', 'g');
    end if;
    return (
        select string_agg(case
            when part = ' ' then '_*'
            when part !~ '[0-9]' then part
            when length(digits) between 7 and 15 and part !~ '^([0-9]{1,3} ){3}[0-9]{1,3}$'
                then 'v?' || array_to_string(string_to_array(digits, null), '_{0,3}')
            else case when part <> digits then 'v?' else '' end || replace(regexp_replace(
                regexp_replace(part, ' (?=[0-9]{3}\M)', '', 'g'),
                '[0-9](?=(?:(?:[0-9]{2})?[0-9]{3}|(?:[0-9]{3})+)\M)', '\&_?', 'g'), ' ', '_+')
        end || case when ' ' not in (part, coalesce(next, ' ')) then '_?' else '' end, '' order by i)
        from (select m[1] as part, replace(m[1], ' ', '') as digits, i,
                     lead(m[1]) over (order by i) as next
              from regexp_matches(phrase, '[0-9]+(?: [0-9]+)*|.', 'g') with ordinality as t(m, i)
        ) as parts);
end $$;

-- That a parent `p` passes a test of its text, which is %1$s there. A document's first may pass by
-- its title.
create or replace function ragsql._in_text_or_title(test text, arguments text[]) returns text
language sql stable parallel safe
return format(
    '(%s or p.position = 1 and %s)',
    format(test, variadic 'p.content'::text || arguments),
    format(test, variadic 'p.prefix'::text || arguments)
);

-- That a parent holds a plain phrase. To match the text itself is ten times as quick as to make it
-- plain, and does for ASCII.
create or replace function ragsql._phrase_condition(phrase text) returns text
language plpgsql stable parallel safe set search_path from current as $$
declare
    pattern constant text := '(?:^|_)' || _phrase_pattern(btrim(phrase)) || '(?:$|_)';
    in_ascii constant text := replace(pattern, '_', '[^a-z0-9]');
    other_letter constant text := E'[^\x01-\x7F\u00A0\u2010-\u2027\u2190-\u21FF\u2500-\u27BF]';
begin
    return _in_text_or_title($sql$
        case when octet_length(%1$s) = length(%1$s) then %1$s collate "C" ~* %2$L
        else %1$s collate "C" ~* %3$L and _plain(%1$s) ~ %4$L end
    $sql$, array[in_ascii, in_ascii || '|' || other_letter, replace(pattern, '_', ' ')]);
end $$;

-- A test that a parent in one language passes if it holds these plain phrases: it has each word as
-- it is, or in two, or joined to a neighbour. Null if they are all stop words.
create or replace function ragsql._phrase_terms(c ragsql._collections, tag text, phrases text[])
returns tsquery
language plpgsql stable set search_path from current set client_min_messages = warning as $$
declare
    stemmer constant regconfig := _stemmer(c, tag);
begin
    return (
        select string_agg(distinct '(' || concat_ws(' | ', own, (
            select string_agg(distinct test::text, ' | ') from (
                select _all_of(tsvector_to_array(_tagged(to_tsvector(stemmer, spelling), tag)))
                from unnest(array[words[i - 1] || word, word || words[i + 1]]
                    || array(select replace(m[1], ' ', '') from regexp_matches(
                                 phrase, '(?:\m[a-z] )+[a-z]\M', 'g') as m where length(word) = 1)
                    || array(select overlay(word placing ' ' from n + 1 for 0)
                             from generate_series(1, length(word) - 1) as n
                             where _may_part_at(word, n) and to_tsvector(stemmer, left(word, n)) <> '')
                ) as spelling
                union all
                select _all_of(array[stem || '-'])
                from unnest(tsvector_to_array(to_tsvector(stemmer, word))) as stem
                union all
                select _all_of(array[term]) from _spellings(phrase, stemmer)
                where strpos(written, word) > 0
            ) as others(test)
            where length(phrase) <= _longest_typed_phrase())) || ')', ' & ')::tsquery
        from unnest(phrases) as phrase, string_to_array(btrim(phrase), case
                 when length(phrase) <= _longest_typed_phrase() then ' ' else '' end) as words,
             unnest(words) with ordinality as w(word, i), _all_of(_terms_in(c, tag, word)) as own
        where own is not null);
end $$;

-- The index finds the parents that have the phrases' words, and their text shows whether the words
-- stand together.
create or replace function ragsql._with_phrases(
    c ragsql._collections, languages text[], phrases text[]
) returns text
language plpgsql stable set search_path from current as $$
declare
    plain constant text[] := array(select split_part(whole, E'\t', 1) from unnest(phrases) as whole);
begin
    return concat_ws(' and ',
        (select 'p.lexemes @@ ' || quote_literal(string_agg(test::text, ' | '))
         from unnest(languages) as tag,
              coalesce(_phrase_terms(c, tag, plain), nullif(tag, '')::tsquery) as test
         having count(test) = count(*)),
        (select string_agg(distinct case when place = 1 then _phrase_condition(part)
             else _in_text_or_title('strpos(lower(%s collate "C"), %L) > 0', array[part]) end, ' and ')
         from unnest(phrases) as whole,
              string_to_table(whole, E'\t') with ordinality as t(part, place)
         where part <> ' '));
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
                string_agg(distinct _any_of(terms || in_parts)::text, ' | ') filter (where is_term)),
            'p.content collate "C" ~* ' || quote_literal(  -- PostgreSQL keeps few patterns compiled.
                '(?:^|' || edge || ')(?:'
                || string_agg(distinct btrim(plain), '|') filter (where is_stop_word)
                || ')(?:$|' || edge || ')'),
            string_agg(distinct _with_phrases(c, languages, array[_phrase(word)]), ' or ')
                filter (where not is_term and not is_stop_word)
        ), '') || ')'
        from unnest(words) as word, _plain(word) as plain,
             unnest(languages) as tag, _terms_in(c, tag, word) as terms,
             concat(split_part(terms[1], '@', 1), '-') as in_parts,
             lateral (select cardinality(terms) = 1 and btrim(plain) !~ ' ',
                             terms = '{}' and word ~ '^[A-Za-z]+$') as kind(is_term, is_stop_word)
        where plain <> ' ' or terms <> '{}');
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

-- A test that a parent `p` holds the query whole, if that is one name, one acronym in its
-- capitals, or one run of Chinese.
create or replace function ragsql._holds_whole(q ragsql._query) returns text
language plpgsql stable set search_path from current as $$
declare
    marks constant text := E' \t\r\n"''`?!,;:()';
    word constant text := regexp_replace(
        lower(rtrim(ltrim(_unaccented(q.text), marks), marks || '.')), '^v([0-9]+\.[0-9])', '\1');
begin
    if length(q.text) < 10 and q.text ~ '^\W*[A-Z]{2,5}\W*$' then
        return format($sql$p.prefix || ' ' || p.content ~ %L$sql$, '\m' || array_to_string(
            string_to_array(substring(q.text from '[A-Z]+'), null), '\.?') || '\M');
    elsif word ~ '\s' or length(word) > 200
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
