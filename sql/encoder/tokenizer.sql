-- The tokenizers of the models that run in SQL. They use only tables and code points, so they
-- behave alike in every locale.

-- Words as the model's normalizer and pre-tokenizer make them.
create or replace function ragsql._model_words(model integer, content text) returns text[]
language plpgsql stable parallel safe set search_path from current as $$
begin
    return string_to_array((
        select string_agg(format((
            select template from _model_letters
            where model_id = model and first_code <= ascii(letter)
            order by first_code desc limit 1), letter), '' order by i)
        from string_to_table(content, null) with ordinality as l(letter, i)), ' ');
end $$;

-- WordPiece: the longest known piece, again and again. A word with a gap is unknown as a whole.
create or replace function ragsql._longest_pieces(m ragsql._models, word text) returns text[]
language plpgsql stable parallel safe set search_path from current as $$
declare
    longest constant integer := m.config ->> 'longest_piece';
    pieces text[] := '{}';
    mark text := '';
    size integer;
begin
    if length(word) > (m.config ->> 'longest_word')::integer then
        return array[m.config ->> 'unknown'];
    end if;
    while word <> '' loop
        select n into size
        from generate_series(least(length(word), longest), 1, -1) as n,
             lateral (select from _model_pieces
                      where model_id = m.id and piece = mark || left(word, n) limit 1) as known
        limit 1;
        if not found then
            return array[m.config ->> 'unknown'];
        end if;
        pieces := pieces || (mark || left(word, size));
        word := substr(word, size + 1);
        mark := '##';
    end loop;
    return pieces;
end $$;

-- Unigram: the likeliest way to cut the word, by Viterbi's algorithm.
create or replace function ragsql._likeliest_pieces(m ragsql._models, word text) returns text[]
language plpgsql stable parallel safe set search_path from current as $$
declare
    unknown constant text := m.config ->> 'unknown';
    best float8[] := '[0:0]={0}';
    last_piece text[];
    last_size integer[];
    pieces text[] := '{}';
    step record;
    stop integer := length(word);
begin
    for i in 1..length(word) loop
        select coalesce(known.piece, unknown) as piece, n, best[i - n] + coalesce(
                   known.log_probability, (m.config ->> 'unknown_log_probability')::float8) as score
        into step
        from generate_series(1, least(i, (m.config ->> 'longest_piece')::integer)) as n
        left join lateral (
            select piece, log_probability from _model_pieces
            where model_id = m.id and piece = substr(word, i - n + 1, n) limit 1) as known on true
        where known.piece is not null or n = 1
        order by score desc, n desc
        limit 1;
        best[i] := step.score;
        last_piece[i] := step.piece;
        last_size[i] := step.n;
    end loop;
    while stop > 0 loop
        if last_piece[stop] <> unknown or pieces[1] is distinct from unknown then
            pieces := last_piece[stop] || pieces;
        end if;
        stop := stop - last_size[stop];
    end loop;
    return pieces;
end $$;

create or replace function ragsql._tokenize(m ragsql._models, content text) returns text[]
language plpgsql stable parallel safe set search_path from current as $$
declare
    room constant integer := (m.config ->> 'max_tokens')::integer - 1;
    is_unigram constant boolean := m.config ? 'unknown_log_probability';
    -- A special token such as [SEP] is one piece, wherever it stands in the text.
    special constant text := m.config ->> 'special_pattern';
    pieces text[] := array[m.config ->> 'opening'];
    part record;
    words text[];
    word text;
begin
    <<parts>>
    for part in
        select * from unnest(
            regexp_split_to_array(content, special),
            array(select (regexp_matches(content, special, 'g'))[1])) as p(text, special)
    loop
        if is_unigram then
            part.text := normalize(part.text, nfc);
        end if;
        words := coalesce(_model_words(m.id, part.text), '{}');
        -- To some models, a space at the end is the start of a word.
        words := array_remove(words, '') || array(
            select '' where words[cardinality(words)] = '' and m.config -> 'keeps_last_space' = 'true');
        foreach word in array words loop
            exit parts when cardinality(pieces) >= room;
            pieces := pieces || case
                when is_unigram then _likeliest_pieces(m, '▁' || word)
                else _longest_pieces(m, word)
            end;
        end loop;
        pieces := pieces || array_remove(array[part.special], null);
    end loop;
    return pieces[:room] || (m.config ->> 'closing');
end $$;
