-- From text to terms. Documents and queries take the same road, and no query is parsed as syntax.
-- Characters are named by code point, not by class, so that every locale gives the same terms.

-- Raise this with any change to the terms that a stored text gets, here or in ragsql._labels.
-- Collections that were indexed under a lower number are then due for a reindex.
create or replace function ragsql._terms_version() returns integer
language sql immutable parallel safe
return 4;

-- Scripts that are written without spaces: Thai, kana, Han and Hangul.
create or replace function ragsql._unspaced() returns text
language sql immutable parallel safe
return E'\u0E01-\u0E4E\u3041-\u30FA\u30FC\u3400-\u9FFF\uAC00-\uD7A3\U00020000-\U0003FFFF';

-- The letters of the Latin, Greek and Cyrillic scripts, with their accents.
create or replace function ragsql._letter() returns text
language sql immutable parallel safe
return E'[A-Za-z\u00C0-\u00D6\u00D8-\u00F6\u00F8-\u024F\u0300-\u052F]';

-- An emoji without its skin tone, or a flag.
create or replace function ragsql._emoji() returns text
language sql immutable parallel safe
return E'[\U0001F1E6-\U0001F1FF]{2}|[\u231A\u231B\u23E9-\u23FA\u2600-\u27BF\u2B50\u2B55'
|| E'\U0001F000-\U0001F3FA\U0001F400-\U0001FAFF]';

-- A version without its v.
create or replace function ragsql._bare_versions(content text) returns text
language sql immutable parallel safe
return regexp_replace(content, '\m[vV]([0-9]+\.[0-9])', '\1', 'g');

-- As much of a query as a search reads. In those scripts, each character is about a word.
create or replace function ragsql._query_text(query text) returns text
language plpgsql immutable parallel safe as $$
declare
    most_characters constant integer := 10000;
    most_unspaced constant integer := 500;
begin
    query := left(coalesce(query, ''), most_characters);
    return left(query, coalesce(
        nullif(regexp_instr(query, '[' || ragsql._unspaced() || ']', 1, most_unspaced), 0),
        most_characters));
end $$;

-- Text without accents, ligatures, width variants and punctuation beyond ASCII.
create or replace function ragsql._unaccented(content text) returns text
language plpgsql immutable parallel safe as $$
begin
    if octet_length(content) = length(content) then
        return content;
    end if;
    content := regexp_replace(content, '([0-9])([⁰¹²³⁴-⁹⁻½¼¾])', '\1 \2', 'g');  -- 10⁶ is not 106.
    content := regexp_replace(normalize(content, nfkd),
        E'([A-Za-z\u0370-\u03FF])[\u0300-\u036F]+|[\u00AD\u200C\u200D\uFE00-\uFE0F]', '\1', 'g');
    content := normalize(content, nfc);
    if content ~ '[ßæÆœŒøØłŁđĐıёЁ’‐]' then
        content := translate(content, 'øØłŁđĐıёЁ’‐', 'oOlLdDiеЕ''-');
        content := replace(replace(replace(replace(replace(
            content, 'ß', 'ss'), 'æ', 'ae'), 'Æ', 'AE'), 'œ', 'oe'), 'Œ', 'OE');
    end if;
    if lower('Я') = 'Я' then  -- The C locale folds only ASCII.
        content := translate(content,
            'АБВГДЕЖЗИЙКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯЄІЇҐΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩ',
            'абвгдежзийклмнопрстуфхцчшщъыьэюяєіїґαβγδεζηθικλμνξοπρστυφχψω');
    end if;
    return regexp_replace(content,
        E'[\u0080-\u00BF×÷،؟।\u2000-\u2BFF\u3000-\u3004\u3008-\u303F・\uFEFF\U0001F000-\U0001FFFF]+',
        ' ', 'g');
end $$;

-- Spaces in place of ASCII punctuation, which the text search parser would read as a tag, a URL
-- or a sign.
create or replace function ragsql._unpunctuated(content text) returns text
language sql immutable parallel safe
return regexp_replace(content, '[!-/:-@[-`{-~]+', ' ', 'g');

-- The form in which phrases are compared: lower-case words, each between single spaces.
create or replace function ragsql._plain(content text) returns text
language sql immutable parallel safe
return regexp_replace(
    ' ' || regexp_replace(
        lower(ragsql._unaccented(content)), '[' || ragsql._unspaced() || ']', ' \& ', 'g'
    ) || ' ',
    '[\x01-/:-@[-`{-~]+', ' ', 'g'
);

-- A name with its signs, such as C++ or .NET, in the first group or the second.
create or replace function ragsql._signed_pattern() returns text
language sql immutable parallel safe
return '(\m[A-Za-z]{1,20}(?:\+\+|#|\+))(?![A-Za-z+#])|(?:^|[\s("''`*])(\.[A-Za-z]{2,20})\M';

-- The terms that keep what stems lose: an identifier whole, and each part of a path; a name with
-- its signs, such as C++ or .NET; and a stop word that is written as a name, such as IT or The Who.
create or replace function ragsql._names(content text, language regconfig) returns text[]
language plpgsql immutable parallel safe as $$
begin
    return array(
        select lower(name collate "C")
        from regexp_matches(content, '[A-Za-z0-9]+(?:(?:[-./]|_+|::)[A-Za-z0-9]+)+', 'g') as m,
             unnest(m || string_to_array(nullif(m[1], split_part(m[1], '/', 1)), '/')) as name
        where length(name) <= 200 and name ~ '[-./_:]'
        union all
        select lower(coalesce(m[1], m[2]) collate "C")
        from regexp_matches(content, ragsql._signed_pattern(), 'g') as m
        union all
        select coalesce(m[1], m[2])
        from regexp_matches(content, '\m([A-Z]{2,5})\M|(?<=[A-Za-z] )([A-Z][a-z]{1,4})\M', 'g') as m
        where to_tsvector(language, coalesce(m[1], m[2])) = '');
end $$;

-- These terms, with a position for each time that one is there.
create or replace function ragsql._as_lexemes(terms text[]) returns tsvector
language plpgsql immutable parallel safe as $$
begin
    if terms = '{}' then
        return '';
    end if;
    return (
        select string_agg(format('''%s'':%s', term, least(i, 16383)), ' ')::tsvector
        from unnest(terms) with ordinality as t(term, i));
end $$;

-- The terms of a text as it is written: the stems of its words and of the parts of its identifiers,
-- its names, its emoji, and the characters and character pairs of unspaced scripts.
create or replace function ragsql._written_lexemes(content text, language regconfig)
returns tsvector
language plpgsql immutable parallel safe set search_path from current as $$
declare
    verbatim text[] := '{}';
    words text;
begin
    if octet_length(content) > length(content) then
        verbatim := array(select m[1] from regexp_matches(content, _emoji(), 'g') as m);
    end if;
    content := _unaccented(content);
    if octet_length(content) > length(content) and content ~ ('[' || _unspaced() || ']') then
        verbatim := verbatim || array(
            select substr(run[1], i, size)
            from regexp_matches(content, '[' || _unspaced() || ']+', 'g') as run,
                 generate_series(1, 2) as size,
                 generate_series(1, length(run[1]) - size + 1) as i);
        content := regexp_replace(content, '[' || _unspaced() || ']+', ' ', 'g');
    end if;

    content := _bare_versions(content);
    verbatim := verbatim || _names(content, language);

    words := _unpunctuated(content);
    if words ~ '[a-z0-9][A-Z]|[A-Z][A-Z][a-z][a-z]' then  -- camelCase gives its parts too.
        words := words || ' ' || coalesce((
            select string_agg(regexp_replace(regexp_replace(
                word, '([a-z0-9])([A-Z])', '\1 \2', 'g'),
                '([A-Z])([A-Z][a-z][a-z])', '\1 \2', 'g'), ' ')
            from string_to_table(translate(words, E'\n\t', '  '), ' ') as word
            where word ~ '[a-z0-9][A-Z]|[A-Z][A-Z][a-z][a-z]'), '');
    end if;

    return to_tsvector(language, words) || _as_lexemes(verbatim);
end $$;

create or replace function ragsql._length(lexemes tsvector) returns integer
language plpgsql immutable parallel safe as $$
begin
    return (select coalesce(sum(cardinality(positions)), 0) from unnest(lexemes));
end $$;

create or replace aggregate ragsql._concat (tsvector)(
    sfunc = tsvector_concat, stype = tsvector, initcond = ''
);
