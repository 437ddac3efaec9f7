-- What can be spelt in several ways gets one more term, which is the same for all of them.
--
--   12,500   12 500   12'500      12500
--   1,299.50   1.299,5            1299.5
--   (202) 555-0143                2025550143, and its last nine digits, as with any dialling code
--   16 GB   16GB   16-GB          16gb
--   Wi-Fi   O'Dwyer   U.S.A.      wifi-   odwyer-   usa-
--   US   U.S.                     US
--
-- The dash keeps a word that is written in parts from matching a query twice, by its parts and as a
-- whole. Words that stand apart get no such term, as search/alternatives.sql joins and splits those
-- of a query.

-- The figures in a run of digits and signs.
create or replace function ragsql._figures(run text) returns table (written text, term text)
language plpgsql immutable strict parallel safe as $$
declare
    grouped constant text := '\m[1-9][0-9]{0,2}(?:(?:,[0-9]{2,3})*,[0-9]{3}|(?:\.[0-9]{3})+'
        '|(?:''[0-9]{3})+|(?: [0-9]{3})+)(?![0-9])';
    with_cents constant text := '(?<![0-9][.,])\m([1-9][0-9]{0,2}(?:[,.'' ][0-9]{3})+|[0-9]+)'
        '([.,][0-9]{1,2})(?![.,]?[0-9])';
    -- A list, a fraction, a date or an IP address.
    no_phone constant text := '[,'']|^[0-9]+\.[0-9]+$|\..* | .*\.|^[0-9]{4}-[0-9]{2}-[0-9]{2}\M'
        '|^[0-9]{1,2}[./][0-9]{1,2}[./][0-9]{4}\M|^[0-9]{1,3}(?:\.[0-9]{1,3}){3}\M';
    national_digits constant integer := 9;
begin
    return query
        select m[1], translate(m[1], ',.'' ', '') from regexp_matches(run, grouped, 'g') as m
        union  -- 3.10 may be a version, and so it keeps its 0.
        select m[1] || m[2], translate(m[1], ',.'' ', '') || rtrim(translate(m[2], ',', '.'), '.0')
        from regexp_matches(run, with_cents, 'g') as m
        where length(m[1]) > 3 or m[2] ~ '^.00$'
        union
        select phone, unnest(array[digits, right(digits, national_digits)])
        from unnest(run || string_to_array(run, ' ')) as phone,
             translate(phone, '-./ ()', '') as digits
        where length(digits) between 7 and 15 and phone !~ no_phone;
end $$;

create or replace function ragsql._spellings(content text, language regconfig)
returns table (written text, term text)
language plpgsql immutable parallel safe set search_path from current as $$
declare
    in_parts constant text :=
        _letter() || '+(?:[-'']' || _letter() || '+)+|\m[A-Z]?[A-Za-z](?:\.[A-Za-z])+\M';
    clitic constant text := '''(?:s|t|d|m|ll|re|ve)$';  -- "We'll" is no "well".
begin
    return query
        with joined as materialized (
            select spelt, _unaccented(translate(spelt, '-''.', '')) as word
            from regexp_matches(content, in_parts, 'g') as m,
                 regexp_replace(m[1], clitic, '', 'i') as spelt
            where length(spelt) <= 60
        )
        select spelt, (tsvector_to_array(to_tsvector(language, word)))[1] || '-' from joined
        where spelt ~ '[-''.]' and to_tsvector(language, word) <> ''
        union all  -- ragsql._names has those capitals that are a stop word and stand together.
        select spelt, word from joined
        where spelt ~ '^[A-Z](?:\.[A-Z])+$' and (length(word) = 2 or to_tsvector(language, word) = '')
        union all
        select m[1], m[1] from regexp_matches(content, '\m[A-Z]{2}\M', 'g') as m
        where to_tsvector(language, m[1]) <> '';
    if content !~ '[0-9]' then
        return;
    end if;
    return query
        select figure.*
        from regexp_matches(content, '[0-9]+(?:[-.,''/ ()]{1,3}[0-9]+)+|[0-9]{10,}', 'g') as m,
             _figures(case when length(m[1]) > 4 then m[1] end) as figure
        union all
        select m[1], (translate(regexp_replace(amount, ',(?=[0-9]{3}\M)', '', 'g'), ', -', '.')
                      || unit) collate "default"
        from regexp_matches(content, '\m[0-9]+(?:[.,][0-9]+)*[ -]?[A-Za-z]{1,4}\M', 'g') as m,
             rtrim(lower(m[1] collate "C"), 'abcdefghijklmnopqrstuvwxyz') as amount,
             lower(substr(m[1], length(amount) + 1) collate "C") as unit
        where length(m[1]) <= 30 and to_tsvector(language, unit) <> '';
end $$;

-- Whether a plain word may be two, of which the first has n characters.
create or replace function ragsql._may_part_at(word text, n integer) returns boolean
language sql immutable parallel safe
return case
    when word ~ '[0-9]' then substr(word, n, 2) ~ '[0-9][a-z]|[a-z][0-9]'
    else n between 2 and length(word) - 2
end;

-- All the terms of a stored text.
create or replace function ragsql._lexemes(content text, language regconfig) returns tsvector
language plpgsql immutable parallel safe set search_path from current as $$
begin
    if content = '' then
        return '';
    end if;
    return _written_lexemes(content, language) || _as_lexemes(array(
        select term from _spellings(_unaccented(content), language)
        where term <> lower(written collate "C")));
end $$;
