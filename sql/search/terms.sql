-- A query's terms.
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

-- "e-mail" as a whole is no clause, since "e mail" will do. Nor is an emoji that nothing holds.
create or replace function ragsql._is_clause(term text, is_held boolean) returns boolean
language sql immutable parallel safe
return term !~ '^[a-z]+(-[a-z]+)+$' and (is_held or term !~ ragsql._emoji());

-- A query that is only phrases, of stop words or signs, has one clause, which all in scope meets.
create or replace function ragsql._scope_clause() returns ragsql._clause
language sql stable parallel safe
return ('{}', '!@@', 1, false, null)::ragsql._clause;

create or replace function ragsql._is_only_scope(q ragsql._query) returns boolean
language sql immutable parallel safe
return (q.clauses[1]).terms = '{}';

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
    lexemes constant tsvector := _written_lexemes(query, language);
    capitalised constant text[] :=
        array(select term from unnest(tsvector_to_array(lexemes)) as term where term ~ '^[A-Z]');
begin
    if lexemes = '' and query ~ '^\s*[A-Za-z]+\s*$' then
        return _written_lexemes(upper(query), language);
    elsif cardinality(capitalised) in (0, length(lexemes)) then
        return lexemes;
    end if;
    return ts_delete(lexemes, array(
        select term from unnest(capitalised) as term
        where term ~ '[a-z]|^(AND|OR|NOT)$' or query !~ '[a-z]' and query ~ '\S\s+\S+\s+\S'));
end $$;
