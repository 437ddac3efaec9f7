-- Search from end to end.

create or replace function ragsql._search_request(
    query text, name text, k integer, metadata jsonb, filter jsonpath, embedding vector,
    mode text, dense_weight float8, options jsonb
) returns ragsql._request
language plpgsql stable set search_path from current as $$
declare
    r _request;
begin
    perform
        _require(k between 0 and 1000, format('k is %s', coalesce(k::text, 'null')),
                 'Pass a number from 0 to 1000.'),
        _require(mode in ('hybrid', 'dense', 'keyword'), format('unknown mode %L', mode),
                 'Pass ''hybrid'', ''dense'' or ''keyword''.');
    r := _read_request(options, only_options => true);
    select query, array[name], k, metadata, filter, embedding, mode, dense_weight
    into r.query, r.collection, r.k, r.metadata, r.filter, r.embedding, r.mode, r.dense_weight;
    return r;
end $$;

create or replace function ragsql.search(
    query text,
    collection text default 'default',
    k integer default 10,
    metadata jsonb default null,
    filter jsonpath default null,
    embedding vector default null,
    mode text default 'hybrid',
    dense_weight float8 default null,
    options jsonb default null
) returns setof ragsql.hit
language plpgsql stable set search_path from current set jit = off as $$
declare
    r constant _request := _search_request(
        query, collection, k, metadata, filter, embedding, mode, dense_weight, options);
    questions constant _question[] := _questions(r);
begin
    return query select * from _page(r, questions, (_list(r, questions, r.offset + k)).listed);
end $$;
comment on function ragsql.search is
'The k parents that answer a query best: hybrid_search, then rerank.';

-- The search of a client that embeds queries itself. Its vector is useless, and is left out, if the
-- collection has moved to another embedder in the meantime. A client may guess that it has not, and
-- that the query needs no correction. If it is wrong, it gets one row of nulls.
create or replace function ragsql._search_with(
    c ragsql._collections, embedder text, embedding vector, query text, k integer, metadata jsonb,
    filter jsonpath, mode text, dense_weight float8, options jsonb, is_guess boolean
) returns setof ragsql.hit
language plpgsql stable set search_path from current set jit = off as $$
declare
    r constant _request := _search_request(
        query, c.name, k, metadata, filter, case when c.embedder = embedder then embedding end,
        mode, dense_weight, options);
    questions _question[];
begin
    if not is_guess or r.embedding is not null then
        questions := _questions(r);
    end if;
    if is_guess and questions[1].query is distinct from query then
        return query select (null::hit).*;
    else
        return query select * from _page(r, questions, (_list(r, questions, r.offset + k)).listed);
    end if;
end $$;

create or replace function ragsql.context(
    query text,
    collection text default 'default',
    k integer default 10,
    max_characters integer default 6000,
    metadata jsonb default null,
    filter jsonpath default null,
    embedding vector default null,
    options jsonb default null
) returns text
language plpgsql stable set search_path from current as $$
declare
    h hit;
    passage text;
    passages text;
begin
    perform _require(max_characters > 0, 'max_characters is not positive',
                     'Pass a size such as 6000.');
    for h in
        select * from search(query, collection, k, metadata, filter, embedding, options => options)
    loop
        passage := concat(
            '[', h.rank, '] ', h.uri, ' p. ' || h.page, ':' || h.start_line || '-' || h.end_line,
            ' (' || h.heading || ')', E'\n', h.content);
        exit when length(passages) + 2 + length(passage) > max_characters;
        passages := concat_ws(E'\n\n', passages, passage);
    end loop;
    -- Only a first passage that is too long by itself is cut.
    return left(coalesce(passages, ''), max_characters);
end $$;
comment on function ragsql.context is
'The best passages, numbered and with their places, as text for a prompt within a size budget.';
