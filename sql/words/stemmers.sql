-- Each document is stemmed in its own language.
--
-- A stem of another language than the collection's ends in that language's tag, as haus@de does. So
-- one language's stems never match another's, and a chunk holds a word of a query in one form at
-- most. Such a chunk also holds the bare tag, by which the index tells which languages there are.
-- The collection's own language has the empty tag.

-- The text search configuration for each ISO 639-1 code. An older PostgreSQL lacks a few.
create or replace function ragsql._configurations() returns jsonb
language sql immutable parallel safe
return '{
    "ar": "arabic", "ca": "catalan", "da": "danish", "de": "german", "el": "greek",
    "en": "english", "es": "spanish", "et": "estonian", "eu": "basque", "fi": "finnish",
    "fr": "french", "ga": "irish", "hi": "hindi", "hu": "hungarian", "hy": "armenian",
    "id": "indonesian", "it": "italian", "lt": "lithuanian", "nb": "norwegian", "ne": "nepali",
    "nl": "dutch", "nn": "norwegian", "no": "norwegian", "pt": "portuguese", "ro": "romanian",
    "ru": "russian", "sr": "serbian", "sv": "swedish", "ta": "tamil", "tr": "turkish",
    "yi": "yiddish"
}'::jsonb;

create or replace function ragsql._stemmer(c ragsql._collections, tag text) returns regconfig
language plpgsql stable parallel safe as $$
begin
    if tag = '' then
        return c.language::regconfig;
    end if;
    return coalesce((
        select oid from pg_catalog.pg_ts_config
        where cfgname = (ragsql._configurations() ->> substr(tag, 2))::name
            and cfgnamespace = 'pg_catalog'::regnamespace), c.language::regconfig);
end $$;

-- The tag for a document in this language. `simple`, or a configuration of one's own, was chosen
-- for what it does to words, and so it holds for every document.
create or replace function ragsql._tag(c ragsql._collections, code text) returns text
language plpgsql stable parallel safe set search_path from current as $$
begin
    if code is null or _stemmer(c, '@' || code) = _stemmer(c, '') then
        return '';
    end if;
    return case when c.language in (select value from jsonb_each_text(_configurations()))
                then '@' || code else '' end;
end $$;

-- The terms that a stemmer has made. All others are alike in every language.
create or replace function ragsql._stem_pattern() returns text
language sql immutable parallel safe
return E'[^\x01-`{-\x7F\u2000-\u2BFF\U0001F000-\U0001FFFF' || ragsql._unspaced() || ']{1,60}';

create or replace function ragsql._tagged(lexemes tsvector, tag text) returns tsvector
language plpgsql immutable parallel safe as $$
begin
    return case tag when '' then lexemes else regexp_replace(
        lexemes::text, '''' || ragsql._stem_pattern() || '(?='':)', '\&' || tag, 'g')::tsvector end;
end $$;

-- The term of one plain word, or null for a stop word.
create or replace function ragsql._stem(word text, stemmer regconfig, tag text) returns text
language sql immutable parallel safe
return (tsvector_to_array(case tag
    when '' then to_tsvector(stemmer, word)
    else ragsql._tagged(to_tsvector(stemmer, word), tag)
end))[1];

-- Those of the terms that a text in one language can hold, without their tag.
create or replace function ragsql._untagged(terms text[], tag text) returns text[]
language plpgsql immutable parallel safe as $$
begin
    return array(
        select split_part(term, '@', 1) from unnest(terms) as term
        where case when strpos(term, '@') > 0 then '@' || split_part(term, '@', 2) = tag
                   else tag = '' or term !~ ('^' || ragsql._stem_pattern() || '$') end);
end $$;

-- The language of a parent or a chunk.
create or replace function ragsql._tag_in(lexemes tsvector) returns text
language plpgsql immutable strict parallel safe as $$
begin
    return case when lexemes @@ '@:*' then (
        select min(term) from unnest(tsvector_to_array(lexemes)) as term where term ^@ '@')
    else '' end;
end $$;

-- The terms that some words have, as they are written, in one language.
create or replace function ragsql._terms_in(c ragsql._collections, tag text, words text)
returns text[]
language plpgsql stable parallel safe set search_path from current as $$
begin
    return tsvector_to_array(_tagged(_written_lexemes(words, _stemmer(c, tag)), tag));
end $$;
