-- Correcting typing errors: a word that nobody knows becomes a common one that is one edit away.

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
                 and (m[1] !~ '^[A-Z][A-Z][a-z][a-z]' or left(m[1], 1) = substr(m[1], 2, 1))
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
        regexp_replace(typed, '(.)\1+', '\1', 'g')
        = regexp_replace(meant, '(.)\1+', '\1', 'g') then 1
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

-- Whether a word that the collection lacks may be a real one, and no error for this correction.
--
-- A model that knows the language cuts an error into more pieces than the word that was meant. If
-- its vocabulary is a dictionary, few real words are left, and that sign alone is too weak. Such a
-- word differs by no likely slip, and has two of three signs.
create or replace function ragsql._may_be_meant(
    q ragsql._query, tag text, word text, correction text
) returns boolean
language plpgsql stable set search_path from current as $$
declare
    c constant _collections := q.c;
    -- As adsorption and absorption do. Errors seldom come so early.
    begins_otherwise constant boolean := left(word, 2) <> left(correction, 2);
    -- A confident hit is then one for this word, and not only for the others.
    has_few_words constant boolean := cardinality(q.clauses) <= 3;
    piece_length constant integer := 4;  -- Pieces so long are a word's parts, and no scraps.
    pieces integer;
    has_no_more_pieces boolean;
    m _models;
begin
    select * into m from _readable_models where id = c.model_id;
    if not found or tag <> q.language  -- "Passwort" is no error for "password".
        or c.is_english_only and (tag <> '' or not c.has_dictionary)
    then
        return true;
    end if;
    pieces := cardinality(_tokenize(m, word)) - 2;  -- Without the marks at either end.
    has_no_more_pieces := pieces <= cardinality(_tokenize(m, correction)) - 2;
    return has_no_more_pieces and not c.has_dictionary
        or _slip_likelihood(word, correction) < 1
            and 2 <= begins_otherwise::integer + has_few_words::integer
                + (has_no_more_pieces and length(word) >= piece_length * pieces)::integer;
end $$;

-- The best correction of each of these words that has one.
create or replace function ragsql._best_corrections(queries ragsql._query[], words text[])
returns table (word text, correction text, is_sure boolean)
language plpgsql stable set search_path from current as $$
#variable_conflict use_column
declare
    most constant integer := 12;
begin
    return query
        select word, correction, not _may_be_meant(q, tag, lower(piece), correction) from (
            select distinct on (word) word, piece, correction, q, tag
            from (select * from _query_pieces(queries[1].text) where word = any(words)
                  order by place limit most) as lacking,
                 unnest(queries) as q, unnest(q.languages) as tag, _corrections(q, tag, word)
            where is_capitalised or not is_name
            order by word, is_written desc, likelihood desc, correction) as best;
end $$;

-- The queries with some words replaced, in the letter case that they were typed in.
create or replace function ragsql._respelt(
    r ragsql._request, queries ragsql._query[], corrections jsonb
) returns ragsql._query[]
language plpgsql stable set search_path from current as $$
declare
    respelt constant text := (
        select string_agg(case
            when correction is null then piece
            when piece = upper(piece) and piece <> lower(piece) then upper(correction)
            when piece <> lower(piece) then upper(left(correction, 1)) || substr(correction, 2)
            else correction end, '' order by place)
        from _query_pieces(r.query), jsonb_extract_path_text(corrections, word) as correction);
begin
    return array(select _with_text(one, respelt, r.prefix) from unnest(queries) as one);
end $$;

-- The queries with their errors corrected. A word that may be a real one stays as it was typed if
-- that gives a confident hit.
create or replace function ragsql._corrected(r ragsql._request, queries ragsql._query[])
returns ragsql._query[]
language plpgsql stable set search_path from current as $$
declare
    words text[] := array(select distinct word from _query_pieces(r.query) where word is not null);
    q _query;
    sure jsonb;
    possible jsonb;
begin
    foreach q in array queries loop
        words := _unknown_words(q.c, words);
        words := case words when '{}' then words else _lacking_words(q, words) end;
        if words = '{}' then
            return queries;
        end if;
    end loop;
    select jsonb_object_agg(word, correction) filter (where is_sure), jsonb_object_agg(word, correction)
    into sure, possible from _best_corrections(queries, words);
    if sure is not null then
        queries := _respelt(r, queries, sure);
    end if;
    if sure is not distinct from possible then
        return queries;
    elsif exists (select from unnest((_ranking(r, _with_vectors(r, queries), 0)).best)
                  where not _is_doubtful(evidence)) then
        return queries;
    end if;
    return _respelt(r, queries, possible);
end $$;
