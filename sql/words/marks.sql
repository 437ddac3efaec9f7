-- Where the terms of a query stand in a text. A word is a run of letters and digits, or a character
-- of an unspaced script. It is marked just when it gives one of the terms of it, if
-- stemming changes only endings. A term with signs, such as C++ or wal_size, is also marked whole,
-- and so is a spelling of words/spellings.sql.

-- The words that may give a term: those that hold a term's beginning, and those with a wide letter,
-- which is one beyond ASCII. Searching for a string is much quicker than matching a pattern.
create or replace function ragsql._likely_words(terms text[], texts text[])
returns table (number bigint, word text, start bigint)
language plpgsql immutable set search_path from current set plan_cache_mode = force_generic_plan
as $$
declare
    reach constant integer := 100;  -- Longer words are passed over, which keeps the work linear.
    margin constant text := repeat(' ', reach);
    breaks constant text := _unspaced() ||
        E'\u0080-\u00AC\u00AE-\u00BF\u2000-\u2BFF\u3000-\u303F\uFF01-\uFF0F\U0001F000-\U0001FFFF';
    wide_word constant text := format(
        '[%1$s]|[^%2$s]*[^\x01-\x7E%2$s][^%2$s]*', _unspaced(), '\x01-/:-@[-`{-~' || breaks);
    letters constant bytea := 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789\177';
    joined constant text := margin || array_to_string(texts, ' ', '') || margin;
    starts constant integer[] := array(
        select reach + sum(size + 1) over (order by i) - size - 1
        from unnest(texts) with ordinality as t(content, i), coalesce(length(content), 0) as size);
    -- With one byte for each character, any place is reached at once. \177 is a wide letter.
    narrow constant text := case when octet_length(joined) = length(joined) then joined
        else regexp_replace(regexp_replace(joined, '[' || breaks || ']', ' ', 'g'),
                            '[^\x01-\x7F]', E'\177', 'g') end;
    bytes constant bytea := convert_to(narrow, 'utf8');
    small constant text := lower(narrow collate "C");
begin
    return query
        with beginnings(part) as (
            -- A stem may differ from its word in its last two letters, and a short one in its last
            -- vowels: "trying" gives "tri", and "dying" gives "die".
            select distinct lower(case when term ~ '\W|_' then term else left(regexp_replace(
                term, '(?<=.)(ie|[eiy])$', ''), greatest(length(term) - 2, 3)) end collate "C")
            from unnest(terms) as term where octet_length(term) = length(term)
        ), found as materialized (
            select stop - length(part) - reach as before, stop from beginnings, lateral (
                select sum(octet_length(gap) + length(part)) over (rows unbounded preceding)::integer
                from string_to_table(small, part) as gap) as p(stop)
            where stop <= length(bytes)
        ), widened(first, last) as materialized (
            select before + length(rtrim(substr(bytes, before + 1, reach), letters)),
                   stop + reach - length(ltrim(substr(bytes, stop + 1, reach), letters)) from found
        )
        select n::bigint, encode(whole, 'escape'), first - starts[n]::bigint from widened, lateral (
            select width_bucket(first, starts), substr(bytes, first + 1, last - first)) w(n, whole)
        where last - first <= reach and position('\177' in whole) = 0
        union all
        select n, m[1], sum(length(gap || m[1])) over (partition by n order by i) - length(m[1])
        from unnest(texts) with ordinality as t(content, n),
             rows from (regexp_split_to_table(content, wide_word),
                        regexp_matches(content, wide_word, 'g')) with ordinality as w(gap, m, i)
        where octet_length(content) > length(content) and m is not null;
end $$;

-- The marked words, some perhaps twice, with their text's number and offsets in characters from 0.
create or replace function ragsql._marked_words(
    c ragsql._collections, terms text[], texts text[], tag text
) returns table (number bigint, word text, start bigint, stop bigint)
language plpgsql stable set search_path from current set client_min_messages = warning
set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_column
declare
    language constant regconfig := _stemmer(c, tag);
begin
    terms := _untagged(terms, tag);
    return query
        with likely as materialized (
            select number, word collate "default", start from _likely_words(terms, texts)
        ), marked as materialized (
            select word from (select distinct word from likely offset 0) as words where case
                when word ~ '[!-/:-@[-`{-~]'
                    then lower(regexp_replace(word, '^[vV](?=\d+\.)', '') collate "C") = any(terms)
                -- The next three cases only spare most words the slow call in the last.
                when tsvector_to_array(to_tsvector(language, word)) && terms then true
                when word ~ '^[A-Z]?[a-z]+$' then false
                when word ~ ('[' || _unspaced() || ']')
                    then string_to_array(normalize(word, nfkc), null) && terms
                else tsvector_to_array(_written_lexemes(word, language)) && terms end
        )
        select number, word, start, start + length(word) from likely join marked using (word);
end $$;

-- Where a text has the emoji among the terms, and what gives one of them as a spelling.
create or replace function ragsql._marked_spellings(terms text[], content text, language regconfig)
returns table (start bigint, stop bigint)
language plpgsql immutable set search_path from current set plan_cache_mode = force_generic_plan
as $$
declare
    evened constant text := translate(content, E'’‐–\u00A0\u2009\u202F', '''-    ');
    pattern constant text := (
        select string_agg(distinct one, '|') from (
            select '\m' || regexp_replace(btrim(written, '()'), '[.()]', '\\\&', 'g') || '\M'
            from _spellings(evened, language) where term = any(terms)
            union all
            select term from unnest(terms) as term where term ~ _emoji()) as wanted(one));
begin
    return query
        select sum(length(gap || m[1])) over before - length(m[1]), sum(length(gap || m[1])) over before
        from rows from (regexp_split_to_table(evened, pattern),
                        regexp_matches(evened, pattern, 'g')) with ordinality as w(gap, m, i)
        where m is not null window before as (order by i);
end $$;

-- For each text that has any, its [start, end] pairs. The C of C++ is not marked elsewhere. If the
-- texts are parents', their terms tell their languages, and which have any such spelling.
create or replace function ragsql._highlights(
    c ragsql._collections, terms text[], texts text[], parent_ids bigint[] default null
) returns table (number bigint, highlights jsonb)
language plpgsql stable set search_path from current set client_min_messages = warning
set plan_cache_mode = force_generic_plan set enable_seqscan = off as $$
declare
    spelt constant text[] := array(
        select term from unnest(terms) as term where case
            when ascii(term) between ascii('a') and ascii('z') then term like '%-'
            else term ~ ('-$|^[0-9].|^[A-Z]+$|' || _emoji()) end);
    lexemes tsvector[];
begin
    if spelt <> '{}' or strpos(terms::text, '@') > 0 then
        execute format(
            'select array(select (select lexemes from %s where id = wanted) from unnest($1) as wanted)',
            c.parents) into lexemes using parent_ids;
    end if;
    terms := array(select unnest(terms) except
                   select btrim(term, '.+#') from unnest(terms) as term where term ~ '^\.|[+#]$');
    return query
        with given as materialized (
            select i, content, coalesce(_tag_in(own), '') as tag,
                   spelt <> '{}' and coalesce(tsvector_to_array(own) && spelt, true) as is_spelt
            from unnest(texts, lexemes) with ordinality as t(content, own, i)
        ), marks as (
            select numbers[w.number] as i, start, stop
            from (select tag, array_agg(content) as contents, array_agg(i) as numbers
                  from given group by tag) as alike,
                 _marked_words(c, terms, contents, tag) as w
            union all
            select i, start, stop
            from given, _marked_spellings(spelt, content, _stemmer(c, tag)) where is_spelt
        )
        select i, to_jsonb(array(
            select array[lower(s), upper(s)] from unnest(range_agg(int8range(start, stop))) as s))
        from marks group by i;
end $$;
