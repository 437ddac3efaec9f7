-- Correcting typing errors: a word that nobody knows becomes a common one that is one edit away.

-- The letters of the Latin, Greek and Cyrillic scripts, with their accents.
create or replace function ragsql._letter() returns text
language sql immutable parallel safe
return E'[A-Za-z\u00C0-\u00D6\u00D8-\u00F6\u00F8-\u024F\u0300-\u052F]';

-- A query in pieces that make it whole again. Only a plain, long word has a `word`: not one in
-- quotes, in a number, path or identifier, or in capitals among small letters. A capital within a
-- sentence marks a name, which only another name can correct.
create or replace function ragsql._query_pieces(query text)
returns table (piece text, word text, is_name boolean, place bigint)
language plpgsql immutable parallel safe set search_path from current as $$
declare
    has_small_letters constant boolean := query <> upper(query);
begin
    return query
        select m[1], case
            when m[1] ~ ('^' || _letter() || '{5,30}$') and m[1] !~ '[a-z][A-Z]'
                 and not (has_small_letters and m[1] ~ '^[A-Z]+s?$')
            then lower(_unaccented(m[1])) end,
            i > 1 and m[1] <> lower(m[1]) and query ~ '(^|\s)[a-z]', i
        from regexp_matches(
            query, concat_ws(
                '|', _quoted_pattern(), '\S*(?:[0-9_@#/\\=`]|\w[.:]+\w|n[''’]t)\S*', _letter() || '+', '.'),
            'g') with ordinality as pieces(m, i);
end $$;

-- Those of the words that are not in the dictionary, if the collection's model has one.
create or replace function ragsql._unknown_words(c ragsql._collections, words text[])
returns text[]
language plpgsql stable set search_path from current as $$
begin
    return array(
        select word from unnest(words) as word where not (c.has_dictionary and exists (
            select from _model_pieces
            where model_id = c.model_id and piece = any(
                word || tsvector_to_array(to_tsvector(c.language::regconfig, word))) offset 0)));
end $$;

-- Those of the words that nothing in scope holds, in any form, or by a synonym or a completion.
create or replace function ragsql._lacking_words(q ragsql._query, words text[]) returns text[]
language plpgsql stable set search_path from current as $$
begin
    return array(
        with typed as materialized (
            select word, terms
            from unnest(words) as word, unnest(q.clauses)
            where terms[1] = (_terms_in(q.c, q.language, word))[1]
        )
        select word from typed where not terms && array(
            select term collate "C"
            from _samples(q.scope, array(select distinct unnest(terms) from typed), null, 1)));
end $$;

-- All that one letter more, less or different, or two swapped, make of a word.
create or replace function ragsql._edits(word text) returns text[]
language plpgsql immutable parallel safe as $$
declare
    alphabet constant text[] := string_to_array(case
        when word ~ '[а-я]' then 'абвгдежзийклмнопрстуфхцчшщъыьэюяєіїґ'
        when word ~ '[α-ω]' then 'αβγδεζηθικλμνξοπρςστυφχψω'
        else 'abcdefghijklmnopqrstuvwxyz'
    end, null);
begin
    return array(
        select overlay(word placing letter from i for replaced)
        from generate_series(1, length(word) + 1) as i, unnest(alphabet || '{""}') as letter,
             (values (0), (1)) as edit(replaced)
        union all
        select overlay(word placing reverse(substr(word, i, 2)) from i for 2)
        from generate_series(1, length(word) - 1) as i);
end $$;

-- There is one way to drop, double or swap a letter, and there are many to hit a wrong one.
create or replace function ragsql._slip_likelihood(typed text, meant text) returns float8
language sql immutable parallel safe
return case
    when length(typed) < length(meant) then 1
    when
        length(typed) = length(meant)
        and translate(typed, meant, '') || translate(meant, typed, '') = '' then 1
    when
        regexp_replace(typed, '(.)\1', '\1', 'g')
        = regexp_replace(meant, '(.)\1', '\1', 'g') then 1
    else 0.1
end;

-- The edits of a word that are stop words, or whose stems are in scope, with how likely each is.
-- One that is written nowhere may be no word at all, so it counts only if the edit is in its stem.
create or replace function ragsql._corrections(q ragsql._query, tag text, word text)
returns table (correction text, is_written boolean, is_capitalised boolean, likelihood float8)
language plpgsql stable set search_path from current set enable_seqscan = off
set client_min_messages = warning set plan_cache_mode = force_generic_plan as $$
declare
    s constant _scope := q.scope;
    most_stems constant integer := 4;
    sample_size constant integer := 4;
    most_counted constant integer := 100;
    edits constant text[] := _edits(word);
    stems constant tsvector :=
        _tagged(to_tsvector(_stemmer(s.c, tag), array_to_string(edits, ' ')), tag);
    terms text[];
    counts float8[];
begin
    if tag = q.language and _length(stems) < cardinality(edits) then
        return query select edits[i], true, false, 'infinity'::float8
                     from generate_subscripts(edits, 1) as i
                     where i not in (select unnest(positions) from unnest(stems));
    end if;
    select array_agg(term order by chunks desc, term collate "C"),
           array_agg(chunks order by chunks desc, term collate "C")
    into terms, counts
    from (
        select term, case when s.is_guarded and count(*) over () > 1  -- Hidden rows have no say.
            then (select count(*) from _seen_holders(s, array[term], most_counted)) else holders end
        from _term_counts(s, tsvector_to_array(stems)) where holders > 0
    ) as held(term, chunks);
    return query
        with sample as materialized (
            select * from _samples(s, terms, most_stems, sample_size)
        ), written as materialized (  -- With its accents.
            select lower(_unaccented(w.word)) as edit, min(lower(w.word)) as form,
                   bool_or(w.word <> lower(w.word)) as has_capital
            from _marked_words(s.c, array(select term from sample),
                               array(select unnest(texts) from sample), tag) as w
            where exists (table sample) group by 1
        ), candidates as (
            select term, edits[i] as edit, form, has_capital, form is not null or exists (
                select from _model_pieces where model_id = (s.c).model_id and piece = edits[i] offset 0
            ) as is_word
            from sample join unnest(ts_filter(setweight(stems, 'A', terms), '{a}')) on lexeme = term,
                 unnest(positions) as i left join written on edit = edits[i]
        )
        select coalesce(form, edit), is_word, has_capital is true,
               counts[array_position(terms, term)] * _slip_likelihood(word, edit)
        from candidates, length(split_part(term, '@', 1)) as stem_length
        where is_word or left(edit, stem_length) <> left(word, stem_length);
end $$;

-- The query's text with these words corrected, or null if none can be.
create or replace function ragsql._respelt(queries ragsql._query[], words text[]) returns text
language plpgsql stable set search_path from current as $$
declare
    most constant integer := 12;
    typed constant text := queries[1].text;
begin
    return (
        with best as materialized (
            select distinct on (word) word, correction
            from (select word, is_name from _query_pieces(typed) where word = any(words)
                  order by place limit most) as lacking,
                 unnest(queries) as q, unnest(q.languages) as tag, _corrections(q, tag, word)
            where is_capitalised or not is_name
            order by word, is_written desc, likelihood desc, correction
        )
        select string_agg(case
            when correction is null then piece
            when piece = upper(piece) and piece <> lower(piece) then upper(correction)
            when piece <> lower(piece) then upper(left(correction, 1)) || substr(correction, 2)
            else correction end, '' order by place)
        from _query_pieces(typed) left join best using (word)
        having count(correction) > 0);
end $$;

-- The queries with their errors corrected. Without a dictionary, a word that the collections lack
-- may be a real one, so a query that has a confident hit as it was typed stays so.
create or replace function ragsql._corrected(r ragsql._request, queries ragsql._query[])
returns ragsql._query[]
language plpgsql stable set search_path from current as $$
declare
    words text[] := array(select distinct word from _query_pieces(r.query) where word is not null);
    q _query;
    respelt text;
begin
    foreach q in array queries loop
        words := _unknown_words(q.c, words);
        words := case words when '{}' then words else _lacking_words(q, words) end;
        if words = '{}' then
            return queries;
        end if;
    end loop;
    respelt := _respelt(queries, words);
    if respelt is null then
        return queries;
    elsif not exists (select from unnest(queries) where (c).has_dictionary) then
        if exists (select from unnest((_ranking(r, _with_vectors(r, queries), 0)).best)
                   where not _is_doubtful(evidence)) then
            return queries;
        end if;
    end if;
    return array(select _with_text(one, respelt, r.prefix) from unnest(queries) as one);
end $$;
