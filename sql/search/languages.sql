-- A query in a collection of several languages. It is read in one of them, whose stop words it
-- loses. Each word that is left is one clause, which its stem in any of the languages meets.

-- The language that a query is read in, and for each of its terms the `forms` that the word has in
-- the others, with their `holders`.
--
-- A language gets a point for each word that its documents hold, and two for each of its stop
-- words. The collection's own starts with one, so "Vietnam war" is not German.
create or replace function ragsql._reading(q ragsql._query, out language text, out elsewhere jsonb)
language plpgsql stable set search_path from current set client_min_messages = warning
set plan_cache_mode = force_generic_plan as $$
declare
    words constant text[] := array(
        select word from unnest(tsvector_to_array(_written_lexemes(q.text, 'simple'))) as word
        where word ~ ('^' || _stem_pattern() || '$'));
begin
    with stemmers as materialized (
        select tag, _stemmer(q.c, tag) as stemmer from unnest(q.languages) as tag
    ), stems as materialized (
        select word, tag, coalesce(
            _stem(word, stemmer, tag),
            case when word ~ '^[a-z]{2,5}$' and strpos(q.text, upper(word collate "C")) > 0
                 then upper(word collate "C") collate "default" end) as term
        from stemmers, unnest(words) as word
    ), counted as materialized (
        select * from stems left join _term_counts(
            q.scope, array(select distinct term from stems where term is not null)) using (term)
    ), best as (
        select tag from counted group by tag
        order by tag = '' or count(term) > 0 desc,
                 (tag = '')::integer + count(*) filter (where holders > 0)
                     + 2 * count(*) filter (where term is null) desc,
                 count(*) filter (where holders > 0) desc, tag collate "C"
        limit 1
    ), others as (
        select distinct own.term, other.term as form, other.holders
        from best join counted as own using (tag) join counted as other using (word)
        where other.term <> own.term and other.holders > 0
    )
    select coalesce((table best), q.languages[1]), (
        select jsonb_object_agg(term, held) from (
            select term, jsonb_build_object('forms', jsonb_agg(form), 'holders', sum(holders))
            from others group by term) as terms(term, held))
    into language, elsewhere;
end $$;

-- The languages that a query may be in. It can be in the collection's own though no document is,
-- and a stop word shows that.
create or replace function ragsql._query_languages(q ragsql._query) returns text[]
language plpgsql stable set search_path from current set client_min_messages = warning as $$
begin
    return case when '' <> all(q.languages) and _length(to_tsvector(_stemmer(q.c, ''), q.text))
                                                < _length(to_tsvector('simple', q.text))
                then ''::text || q.languages else q.languages end;
end $$;

-- The query with those other forms. Each weighs as its word does.
create or replace function ragsql._with_forms(q ragsql._query, elsewhere jsonb)
returns ragsql._query
language plpgsql stable set search_path from current
set plan_cache_mode = force_generic_plan as $$
begin
    select q.terms || array_agg(form), q.weights || array_agg(weight), coalesce(sum(weight), 0)
    into q.terms, q.weights, q.repeated_weight
    from (select form, max(weight) as weight
          from unnest(q.terms, q.weights) as own(term, weight),
               jsonb_array_elements_text(elsewhere -> term -> 'forms') as form
          where form <> all(q.terms) group by form) as added;
    q.clauses := array(
        select (one.terms || forms, coalesce(one.test || _any_of(forms), one.test), one.weight,
                one.is_identifier, one.prefix)::_clause
        from unnest(q.clauses) as one, lateral (select array(
            select jsonb_array_elements_text(elsewhere -> one.terms[1] -> 'forms'))) as f(forms));
    return q;
end $$;
