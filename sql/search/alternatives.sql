-- What may stand for some words of a query: a synonym, or the same in another spelling.

-- The other terms that a text may have for some `typed` words. Two words may be written as one, one
-- word in parts, and an identifier with other signs.
create or replace function ragsql._other_spellings(q ragsql._query, lexemes tsvector)
returns table (typed text, other text)
language plpgsql stable set search_path from current set client_min_messages = warning
set plan_cache_mode = force_generic_plan as $$
declare
    -- A longer query has enough other words to go by, and chance joins would only disturb it.
    most_characters constant integer := 300;
    most_plain_terms constant integer := 6;
    most_identifiers constant integer := 8;
    opening constant text := left(q.text, most_characters);
    words constant text[] := case
        when length(lexemes) <= most_plain_terms then string_to_array(btrim(_plain(opening)), ' ') end;
    has_signs constant boolean := q.text ~ '[0-9]|[-‐_''’.]\S|[A-Z][A-Z]';
    tag text;
    stemmer regconfig;
begin
    foreach tag in array q.languages loop
        stemmer := _stemmer(q.c, tag);
        return query
            select * from (
                select words[i] || ' ' || words[i + 1], _stem(words[i] || words[i + 1], stemmer, tag)
                from generate_series(1, cardinality(words) - 1) as i
                where length(words[i + 1]) > 1 and strpos('0123456789', right(words[i], 1)) = 0
                union all
                select word, _stem(word, stemmer, '') || '-' from unnest(words) as word offset 0
            ) as spelt(pair, stem)
            -- A stem may lose the second word, as if it were an ending.
            where stem like '%-' or length(stem) - length(tag) > strpos(pair, ' ');
        if has_signs then
            return query
                select written, case when term like '%-' then rtrim(term, '-') || tag else term end
                from _spellings(_unaccented(opening), stemmer);
        end if;
    end loop;
    if has_signs then
        return query
            select term, case joint
                when '' then coalesce((_terms_in(q.c, q.language, joined))[1], term) else joined end
            from (select term from unnest(tsvector_to_array(lexemes)) as term
                  where term ~ '^[a-z]+([-_]?[0-9]+|([-_][a-z]+)+)$'
                  limit most_identifiers) as identifier,
                 unnest('{"",-,_}'::text[]) as joint,
                 array_to_string(
                     array(select (regexp_matches(term, '[a-z]+|[0-9]+', 'g'))[1]), joint) as joined;
    end if;
end $$;

create or replace function ragsql._side_by_side(terms text[]) returns tsquery
language sql stable parallel safe
return ragsql._all_of(terms[:1]) <-> ragsql._all_of(terms[2:]);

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
    using terms, _side_by_side(terms), most_tried, s, s.chunk_ids;
end $$;

-- Those of some words that a text in scope has as two, with the terms of both and their holders.
create or replace function ragsql._split_words(q ragsql._query, words text[])
returns table (typed text, other text[], holders bigint[])
language plpgsql stable set search_path from current set client_min_messages = warning
set plan_cache_mode = force_generic_plan as $$
declare
    -- A large collection has nearly every two letters as a term. So many would have to be tried.
    shortest_of_held constant integer := 3;
begin
    return query
        with stemmers as materialized (
            select tag, _stemmer(q.c, tag) as stemmer from unnest(q.languages) as tag
        ), halves as materialized (
            select word, _stem(left(word, n), stemmer, tag) as first,
                   _stem(substr(word, n + 1), stemmer, tag) as second
            from stemmers, unnest(words) as word, generate_series(1, length(word) - 1) as n
            where _may_part_at(word, n) and (
                least(n, length(word) - n) >= shortest_of_held
                or _stem(word, stemmer, tag) <> all(q.terms))
        ), held as materialized (
            select * from _term_counts(q.scope, array(
                select distinct unnest(array[first, second]) from halves
                where num_nulls(first, second) = 0)) as t
            where t.holders > 0
        ), pairs as materialized (
            select word, array[first, second] as terms, array[one.holders, two.holders] as counts
            from halves join held as one on one.term = first join held as two on two.term = second
        )
        select word, terms, counts from pairs where _stand_together(q.scope, terms);
end $$;

-- The words of a query that are worth trying as two: those that the collection lacks and, where
-- there are few others to go by, those that it seldom has.
create or replace function ragsql._rare_words(q ragsql._query) returns text[]
language plpgsql stable set search_path from current set client_min_messages = warning
set plan_cache_mode = force_generic_plan as $$
declare
    few_words constant integer := 4;
    few_holders constant integer := 3;
    most constant integer := 4;
    is_short constant boolean := cardinality(q.clauses) <= few_words;
    rare text[];
begin
    if is_short or q.lacks_terms then
        rare := array(
            select terms[1] from unnest(q.clauses)
            where terms[1] <> all(q.terms) or is_short and weight >= _idf(few_holders, q.chunks));
    end if;
    if rare <> '{}' then
        return array(
            select word
            from _stemmer(q.c, q.language) as stemmer, string_to_table(_plain(q.text), ' ') as word
            where length(word) between 4 and 30 and _stem(word, stemmer, q.language) = any(rare)
            limit most);
    end if;
    return '{}';
end $$;

-- Lets a text meet the clauses of some typed `words` by a `test` for the `other` terms. Together
-- those weigh a little less than the typed ones, however rare they are. But a figure or an amount
-- is the very thing that was typed, and so it weighs more than its digits and its unit do apart.
create or replace function ragsql._with_alternative(
    q ragsql._query, words text, other text[], holders bigint[], test tsquery
) returns ragsql._query
language plpgsql stable set search_path from current
set plan_cache_mode = force_generic_plan as $$
declare
    share constant float8 := 0.9;
    figure_share constant float8 := 1.1;
    is_figure constant boolean :=
        cardinality(other) = 1 and ascii(other[1]) between 48 and 57 and words ~ '^[(0-9]';
    typed constant text[] := _terms_in(q.c, q.language, words);
    typed_weight constant float8 :=
        (select sum(weight) from unnest(q.clauses) where terms[1] = any(typed));
    -- One term for two words counts as two, or a text with just one of those would do as well.
    typed_words constant integer :=
        (select count(*) from unnest(q.clauses) where terms[1] = any(typed));
begin
    select q.terms || array_agg(term), q.weights || array_agg(case
        when is_figure then figure_share * coalesce(typed_weight, _idf(chunks, q.chunks))
        else share * least(_idf(chunks, q.chunks) * greatest(typed_words / cardinality(other), 1),
                           typed_weight / cardinality(other)) end)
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

-- The query with its synonyms, its words in two, and those of the `others` that have `holders`.
create or replace function ragsql._with_alternatives(
    q ragsql._query, typed text[], others text[], holders bigint[]
) returns ragsql._query
language plpgsql stable set search_path from current
set plan_cache_mode = force_generic_plan as $$
declare
    rare constant text[] := _rare_words(q);
    one record;
begin
    for i in 1..cardinality(holders) loop
        continue when holders[i] = 0;
        continue when _terms_in(q.c, q.language, typed[i]) = '{}';  -- "For the" is no "forth".
        q := _with_alternative(q, typed[i], others[i:i], holders[i:i], _all_of(others[i:i]));
    end loop;
    if rare <> '{}' then
        for one in select * from _split_words(q, rare) loop
            q := _with_alternative(q, one.typed, one.other, one.holders, _side_by_side(one.other));
        end loop;
    end if;
    if q.has_synonyms then
        for one in
            select distinct s.typed, other
            from unnest(q.languages) as read_as, _synonyms_in(q.c, q.text, read_as) as s(typed, phrase),
                 unnest(q.languages) as tag, _terms_in(q.c, tag, phrase) as other
        loop
            q := _with_alternative(q, one.typed, one.other, array(
                select t.holders from _term_counts(q.scope, one.other) as t), _all_of(one.other));
        end loop;
    end if;
    return q;
end $$;
