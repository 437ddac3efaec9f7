-- What may stand for some words of a query: a synonym, or the same in another spelling.

-- The other terms that a text may have for some `typed` words. Two words may be written as one, one
-- word in parts, and an identifier with other signs.
create or replace function ragsql._other_spellings(q ragsql._query, lexemes tsvector)
returns table (typed text, other text)
language plpgsql stable set search_path from current set client_min_messages = warning
set plan_cache_mode = force_generic_plan as $$
declare
    most_characters constant integer := 300;  -- A longer query has enough other words to go by.
    opening constant text := left(q.text, most_characters);
    words constant text[] := string_to_array(btrim(_plain(opening)), ' ');
    tag text;
    stemmer regconfig;
begin
    foreach tag in array q.languages loop
        stemmer := _stemmer(q.c, tag);
        return query
            select words[i] || ' ' || words[i + 1], case when stem ~ '[0-9]' then stem else stem || tag end
            from generate_series(1, cardinality(words) - 1) as i,
                 unnest(tsvector_to_array(to_tsvector(stemmer, words[i] || words[i + 1]))) as stem
            where length(stem) > length(words[i]) + 1 and words[i] !~ '[0-9]$'
            union all
            select word, stem || '-'
            from unnest(words) as word, unnest(tsvector_to_array(to_tsvector(stemmer, word))) as stem;
        if opening ~ '[0-9]|[-‐''’.]\S|[A-Z][A-Z]' then
            return query
                select written, case when term like '%-' then rtrim(term, '-') || tag else term end
                from _spellings(_unaccented(opening), stemmer);
        end if;
    end loop;
    if q.text ~ '[A-Za-z][-_0-9]' then
        return query
            select term, case joint
                when '' then coalesce((_terms_in(q.c, q.language, joined))[1], term) else joined end
            from unnest(tsvector_to_array(lexemes)) as term, unnest('{"",-,_}'::text[]) as joint,
                 array_to_string(
                     array(select (regexp_matches(term, '[a-z]+|[0-9]+', 'g'))[1]), joint) as joined
            where term ~ '^[a-z]+([-_]?[0-9]+|([-_][a-z]+)+)$';
    end if;
end $$;

-- Whether some chunk in scope has these two terms side by side.
create or replace function ragsql._stand_together(s ragsql._scope, terms text[], out is_so boolean)
language plpgsql stable set search_path from current set enable_seqscan = off as $$
declare
    most_tried constant integer := 200;
begin
    execute format($sql$
        select exists (
            select from (%s limit $3) as posted, lateral (
                select from %s where id = posted.id and lexemes @@ $2 and %s offset 0) as k)
    $sql$, case when s.is_guarded then 'select id from _seen_holders($4, $1, $3)' else format($sql$
        select id from (
            select unnest(chunk_ids) as id from %1$s where term = $1[1] intersect
            select unnest(chunk_ids) from %1$s where term = $1[2]) as holders
        where $5 is null or id in (select unnest($5))
    $sql$, (s.c).postings) end, (s.c).chunks, s.on_chunk) into is_so
    using terms, tsquery_phrase(_all_of(terms[:1]), _all_of(terms[2:])), most_tried, s, s.chunk_ids;
end $$;

-- Those of some words that a text in scope has as two, with the terms of both.
create or replace function ragsql._split_words(q ragsql._query, words text[])
returns table (typed text, other text[])
language plpgsql stable set search_path from current set client_min_messages = warning
set plan_cache_mode = force_generic_plan as $$
begin
    return query
        with stemmers as materialized (
            select tag, _stemmer(q.c, tag) as stemmer from unnest(q.languages) as tag
        ), halves as materialized (
            select word, array(
                select unnest(tsvector_to_array(_tagged(to_tsvector(stemmer, half), tag)))
                from unnest(array[left(word, n), substr(word, n + 1)]) as half) as terms
            from stemmers, unnest(words) as word, generate_series(1, length(word) - 1) as n
            where _may_part_at(word, n)
        ), held as materialized (
            select word, terms from halves
            where cardinality(terms) = 2 and terms <@ array(
                select term from _term_counts(q.scope, array(
                    select distinct unnest(terms) from halves where cardinality(terms) = 2))
                where holders > 0)
        )
        select word, terms from held where _stand_together(q.scope, terms);
end $$;

-- The words of a query that are worth trying as two. The collection seldom has them as one.
create or replace function ragsql._rare_words(q ragsql._query) returns text[]
language plpgsql stable set search_path from current set client_min_messages = warning
set plan_cache_mode = force_generic_plan as $$
declare
    few_holders constant integer := 3;
    most constant integer := 4;
    rare constant text[] := array(
        select terms[1] from unnest(q.clauses) where weight >= _idf(few_holders, q.chunks));
    stemmer constant regconfig := _stemmer(q.c, q.language);
begin
    return case when rare = '{}' then rare else array(
        select word from string_to_table(_plain(q.text), ' ') as word
        where length(word) between 4 and 30
            and tsvector_to_array(_tagged(to_tsvector(stemmer, word), q.language)) && rare
        limit most) end;
end $$;

-- Lets a text meet the clauses of some typed `words` by a `test` for the `other` terms. Together
-- those weigh a little less than the typed ones, however rare they are. But a figure or an amount is
-- the very thing that was typed, and so it weighs more than its digits and its unit do apart.
create or replace function ragsql._with_alternative(
    q ragsql._query, words text, other text[], holders bigint[], test tsquery
) returns ragsql._query
language plpgsql stable set search_path from current
set plan_cache_mode = force_generic_plan as $$
declare
    share constant float8 := 0.9;
    figure_share constant float8 := 1.1;
    is_figure constant boolean := cardinality(other) = 1 and other[1] ~ '^[0-9]' and words ~ '^[(0-9]';
    typed constant text[] := _terms_in(q.c, q.language, words);
    typed_weight constant float8 :=
        (select sum(weight) from unnest(q.clauses) where terms[1] = any(typed));
begin
    select q.terms || array_agg(term), q.weights || array_agg(case
        when is_figure then figure_share * coalesce(typed_weight, _idf(chunks, q.chunks))
        else share * least(_idf(chunks, q.chunks), typed_weight / cardinality(other)) end)
    into q.terms, q.weights
    from (select distinct * from unnest(other, holders)) as held(term, chunks)
    where chunks > 0 and term <> all(q.terms);
    q.clauses := array(
        select case when one.terms[1] = any(typed) and not one.terms @> other
            then (one.terms || other, one.test || _with_alternative.test, one.weight,
                  one.is_identifier, one.prefix)::_clause
            else one end
        from unnest(q.clauses) as one);
    return q;
end $$;

create or replace function ragsql._with_alternatives(q ragsql._query, lexemes tsvector)
returns ragsql._query
language plpgsql stable set search_path from current
set plan_cache_mode = force_generic_plan as $$
declare
    one record;
begin
    for one in
        with spelt as materialized (select distinct * from _other_spellings(q, lexemes))
        select typed, other, holders
        from spelt join _term_counts(q.scope, array(select distinct other from spelt)) on term = other
        where holders > 0 order by typed collate "C", other collate "C"
    loop
        q := _with_alternative(
            q, one.typed, array[one.other], array[one.holders], _all_of(array[one.other]));
    end loop;
    for one in
        select typed, other, tsquery_phrase(_all_of(other[:1]), _all_of(other[2:])) as test
        from nullif(_rare_words(q), '{}') as words, _split_words(q, words) where words is not null
        union all
        select distinct typed, other, _all_of(other)
        from unnest(q.languages) as read_as, _synonyms_in(q.c, q.text, read_as) as s(typed, phrase),
             unnest(q.languages) as tag, _terms_in(q.c, tag, phrase) as other
        where q.has_synonyms
    loop
        q := _with_alternative(q, one.typed, one.other, array(
            select holders from _term_counts(q.scope, one.other)), one.test);
    end loop;
    return q;
end $$;
