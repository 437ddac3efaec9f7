-- Search as you type: a query's last word may be unfinished.

-- The commonest terms in scope of the words that begin so, and how many chunks hold them.
create or replace function ragsql._completions(
    s ragsql._scope, languages text[], beginning text, out terms text[], out chunks float8
)
language plpgsql stable set search_path from current set enable_seqscan = off
set client_min_messages = warning as $$
declare
    most constant integer := 12;
    most_tried constant integer := 200;
    longest_ending constant integer := 6;
    sample_size constant integer := 20;
    longer text[];
    -- "runni" has run past its stem, and "studyi" too, whose stem is "studi".
    shorter constant text[] := array(
        select unnest(array[left(beginning, n), left(beginning, n - 1) || 'i']) || tag
        from generate_series(
            greatest(length(beginning) - longest_ending, 3), length(beginning) - 1) as n,
            unnest(languages) as tag
        where beginning !~ '[-./_:0-9]');
begin
    if s.is_guarded then
        terms := array(select term from _seen_terms(s, null, beginning, most + 1)
                       where term <> beginning limit most);
    else
        execute format($sql$
            select array(select term from %s where term > $1 and term < $1 || chr(1114111)
                         group by term order by sum(chunks) desc, term limit $2)
        $sql$, (s.c).terms) into longer using beginning, most_tried;
        terms := array(select term from _samples(s, longer, most, 1));
    end if;
    if shorter <> '{}' then
        terms := array(
            select unnest(terms) union
            select unnest(tsvector_to_array(to_tsvector(_stemmer(s.c, tag), word[1]))) || tag
            from _samples(s, shorter, most, sample_size), unnest(texts) as content,
                 coalesce(substring(term from '@.*'), '') as tag,
                 regexp_matches(lower(_unaccented(content)), '\m' || beginning || '\w*', 'g') as word
            order by 1);
    end if;
    chunks := (select sum(holders) from _term_counts(s, terms));
end $$;

-- The query's terms with those that its last word may become. These weigh as one common word would,
-- so that the rarest of them doesn't lead, nor beat the word as it stands.
create or replace function ragsql._with_completions(q ragsql._query) returns ragsql._query
language plpgsql stable set search_path from current set client_min_messages = warning as $$
declare
    share constant float8 := 0.9;
    letter constant text := format('[^\s!-/:-@[-`{-~%s]', _unspaced());
    ending constant text := lower(_unaccented(right(q.text, 200)));
    unfinished text;
    typed text;
    completions record;
    shared float8;
begin
    -- Both the whole of an identifier and its last part.
    for unfinished in
        select substring(ending from letter || '+$') union
        select substring(ending from '[a-z0-9]+(?:(?:[-./]|_+|::)[a-z0-9]+)+$') except select null
    loop
        completions := _completions(q.scope, q.languages, unfinished);
        typed := case when unfinished ~ '[-./_:]' then unfinished
                      else coalesce((_terms_in(q.c, q.language, unfinished))[1], unfinished) end;
        shared := share * least(_idf(least(completions.chunks, q.chunks * 0.9), q.chunks),
                                q.weights[array_position(q.terms, typed)]);
        select q.terms || array_agg(term), q.weights || array_agg(shared) into q.terms, q.weights
        from unnest(completions.terms) as term where term <> all(q.terms);
        q.clauses := array(
            select case when one.terms[1] = typed then (
                one.terms || completions.terms,
                concat_ws(' | ', one.test, quote_literal(unfinished) || ':*',
                          _any_of(completions.terms))::tsquery,
                case when completions.terms = '{}' then one.weight else least(one.weight, shared) end,
                one.is_identifier, unfinished)::_clause
            else one end
            from unnest(q.clauses) as one);
    end loop;
    return q;
end $$;
