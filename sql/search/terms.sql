-- A query's terms, and those that may stand for them.
--
-- A clause is one word of the query. A text meets it by holding the word, or what stands for it.

-- A test for all of these terms. No term has a quote or a backslash.
create or replace function ragsql._all_of(terms text[]) returns tsquery
language sql stable parallel safe
return nullif('''' || array_to_string(terms, ''' & ''') || '''', '''''')::tsquery;

create or replace function ragsql._any_of(terms text[]) returns tsquery
language sql stable parallel safe
return nullif('''' || array_to_string(terms, ''' | ''') || '''', '''''')::tsquery;

create or replace function ragsql._clause_of(term text, weight float8) returns ragsql._clause
language sql stable parallel safe
return (
    array[term], ragsql._all_of(array[term]), weight, term ~ '[0-9_]|::|[+#]$', null
)::ragsql._clause;

-- "e-mail" as a whole is no clause, since "e mail" will do.
create or replace function ragsql._is_hyphenated(term text) returns boolean
language sql immutable parallel safe
return term ~ '^[a-z]+(-[a-z]+)+$';

-- How many chunks hold each of these terms: none, if the caller sees none of them. That is quicker
-- to tell if the parents of some `witnesses` hold them.
create or replace function ragsql._term_counts(
    s ragsql._scope, terms text[], witnesses bigint[] default null
) returns table (term text, holders bigint)
language plpgsql stable set enable_seqscan = off as $$
begin
    if s.is_guarded then
        return query
            select wanted, coalesce(seen.holders, 0) from unnest(terms) with ordinality as t(wanted, i)
            left join ragsql._seen_terms(s, terms, witnesses => witnesses) as seen
                on seen.term = wanted
            order by i;
        return;
    end if;
    return query execute format($sql$
        select wanted collate "default", (select coalesce(sum(chunks), 0) from %s where term = wanted)
        from unnest($1) as wanted
    $sql$, (s.c).terms) using terms;
end $$;

-- What a search must know of the collection first, in one statement. `languages` has the tags of
-- those that the caller can see.
create or replace function ragsql._statistics(
    s ragsql._scope, out chunks float8, out mean_length float8, out has_deleted boolean,
    out has_synonyms boolean, out languages text[]
)
language plpgsql stable set enable_seqscan = off as $$
begin
    execute format($sql$
        select coalesce(sum(chunks), 0), greatest(sum(length) / nullif(sum(chunks), 0), 1),
               sum(removed) > 0, (select synonyms is not null from %s),
               array(select term from %s where term >= '@' and term < 'A' limit 1)
        from %s
    $sql$, (s.c).upkeep, (s.c).terms, (s.c).totals)
    into chunks, mean_length, has_deleted, has_synonyms, languages;
    if s.is_guarded then
        languages := ''::text || array(select term from ragsql._seen_terms(s, null, '@') order by 1);
    elsif languages = '{}' then
        languages := '{""}';
    else
        execute format($sql$
            with tagged as (select term, chunks from %s where term >= '@' and term < 'A')
            select array(
                select term from (table tagged union all select '', $1 - sum(chunks) from tagged) as t
                group by term having sum(chunks) > 0 or term = '' and $1 = 0 order by term)
        $sql$, (s.c).terms) into languages using chunks;
    end if;
end $$;

-- The terms of a query. Capitals make a name of a stop word only where they can mean that: not in
-- a query that is all in capitals or has one for each word, and not as the syntax of other engines.
create or replace function ragsql._query_lexemes(query text, language regconfig)
returns tsvector
language plpgsql stable set search_path from current set client_min_messages = warning as $$
declare
    lexemes constant tsvector := _lexemes(query, language);
    capitalised constant text[] :=
        array(select term from unnest(tsvector_to_array(lexemes)) as term where term ~ '^[A-Z]');
begin
    if lexemes = '' and query ~ '^\s*[A-Za-z]+\s*$' then
        return _lexemes(upper(query), language);
    elsif cardinality(capitalised) in (0, length(lexemes)) then
        return lexemes;
    end if;
    return ts_delete(lexemes, array(
        select term from unnest(capitalised) as term
        where term ~ '[a-z]|^(AND|OR|NOT)$' or query !~ '[a-z]' and query ~ '\S\s+\S+\s+\S'));
end $$;

-- The other ways to join the parts of an identifier, so that ORD10042 finds ORD-10042.
create or replace function ragsql._other_joins(q ragsql._query, lexemes tsvector)
returns table (typed text, other text[])
language plpgsql stable set search_path from current set client_min_messages = warning as $$
declare
    most constant integer := 8;
begin
    return query
        with identifier as (
            select term, array(select (regexp_matches(term, '[a-z]+|[0-9]+', 'g'))[1]) as parts
            from unnest(tsvector_to_array(lexemes)) as term
            where term ~ '^[a-z]+([-_]?[0-9]+|([-_][a-z]+)+)$' limit most
        ), joined as materialized (
            select distinct term, case joint
                when '' then coalesce((_terms_in(q.c, tag, array_to_string(parts, '')))[1], term)
                else array_to_string(parts, joint) end as other
            from identifier, unnest('{"",-,_}'::text[]) as joint, unnest(q.languages) as tag
        )
        select j.term, array[j.other]
        from joined as j
        where j.other <> j.term and j.other in (
            select term from _term_counts(q.scope, array(select joined.other from joined))
            where holders > 0);
end $$;

-- Lets a text meet the clauses of some typed `words` by holding all the `other` terms. Together
-- those weigh a little less than the typed ones, however rare they are.
create or replace function ragsql._with_alternative(q ragsql._query, words text, other text[])
returns ragsql._query
language plpgsql stable set search_path from current as $$
declare
    share constant float8 := 0.9;
    typed constant text[] := _terms_in(q.c, q.language, words);
    typed_weight constant float8 :=
        (select sum(_idf(holders, q.chunks)) from _term_counts(q.scope, typed));
begin
    select q.terms || array_agg(term),
           q.weights || array_agg(
               share * least(_idf(holders, q.chunks), typed_weight / cardinality(other)))
    into q.terms, q.weights
    from _term_counts(q.scope, other) where holders > 0 and term <> all(q.terms);
    q.clauses := array(
        select case when one.terms[1] = any(typed) and other <> '{}'
            then (one.terms || other, one.test || _all_of(other), one.weight, one.is_identifier,
                  one.prefix)::_clause
            else one end
        from unnest(q.clauses) as one);
    return q;
end $$;

-- The query with its words' synonyms, and with the other ways to write its identifiers.
create or replace function ragsql._with_alternatives(q ragsql._query, lexemes tsvector)
returns ragsql._query
language plpgsql stable set search_path from current
set plan_cache_mode = force_generic_plan as $$
declare
    alternative record;
begin
    for alternative in
        select distinct typed, _terms_in(q.c, tag, other) as other
        from unnest(q.languages) as read_as, _synonyms_in(q.c, q.text, read_as),
             unnest(q.languages) as tag
        where q.has_synonyms
        union all
        select * from _other_joins(q, lexemes)
    loop
        q := _with_alternative(q, alternative.typed, alternative.other);
    end loop;
    return q;
end $$;
