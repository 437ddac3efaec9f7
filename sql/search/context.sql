-- Hits as text for a prompt.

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
language plpgsql stable set search_path from current set jit = off as $$
declare
    r _request;
    h hit;
    passage text;
    passages text;
begin
    perform _require(max_characters > 0, 'max_characters is not positive',
                     'Pass a size such as 6000.');
    r := _request_of(query, collection, embedding, options,
                     jsonb_build_object('k', k, 'metadata', metadata, 'filter', filter));
    for h in select * from _search(r, _scopes(r)) loop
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
