-- What a hit must pass, as SQL. Filters test a document `d`, and words test a parent `p`.

-- A word is left out in all its forms, and a phrase as it is written.
create or replace function ragsql._without_words(c ragsql._collections, words text[]) returns text
language plpgsql stable set search_path from current set client_min_messages = warning as $$
declare
    edge constant text := E'[^a-z0-9\u00C0-\u024F]';
begin
    return (
        select 'not (' || nullif(concat_ws(
            ' or ',
            'p.lexemes @@ ' || quote_literal(
                string_agg(distinct _all_of(terms)::text, ' | ') filter (where is_term)),
            'p.content collate "C" ~* ' || quote_literal(  -- PostgreSQL keeps few patterns compiled.
                '(?:^|' || edge || ')(?:'
                || string_agg(distinct btrim(plain), '|') filter (where is_stop_word)
                || ')(?:$|' || edge || ')'),
            string_agg(distinct _with_phrases(c, array[_phrase(word)]), ' or ')
                filter (where not is_term and not is_stop_word)
        ), '') || ')'
        from unnest(words) as word, _plain(word) as plain,
             tsvector_to_array(_lexemes(word, c.language::regconfig)) as terms,
             lateral (select cardinality(terms) = 1 and btrim(plain) !~ ' ',
                             terms = '{}' and word ~ '^[A-Za-z]+$') as kind(is_term, is_stop_word)
        where plain <> ' ');
end $$;

create or replace function ragsql._conditions_of(c ragsql._collections, r ragsql._request)
returns ragsql._conditions
language plpgsql stable set search_path from current as $$
declare
    phrases constant text[] := (_phrases(r)).required;
begin
    r.uris := r.uris || array(  -- An accent may be stored in either of its forms.
        select unnest(array[normalize(uri, nfc), normalize(uri, nfd)])
        from unnest(r.uris) as uri where octet_length(uri) > length(uri)
    ) where r.uris is not null;
    return (
        concat_ws(
            ' and ', _filter_condition(c, _visibility(c), jsonb_build_object(
                'metadata', r.metadata, 'filter', r.filter::text, 'variables', r.variables,
                'where', r.where)),
            -- "is true" has the list hashed once, and the subquery keeps it from the planner.
            '(d.uri in (select unnest((select ' || quote_literal(r.uris) || '::text[])))) is true',
            'd.uri <> ' || quote_literal(r.like)),
        coalesce(nullif(concat_ws(
            ' and ', case when phrases <> '{}' then _with_phrases(c, phrases) end,
            case when r.without is not null then _without_words(c, r.without) end), ''), 'true'),
        r.uris,
        phrases <> '{}');
end $$;
