-- What a search makes of its arguments: the query's terms, its vector and its scope.

create or replace function ragsql._query_text(query text) returns text
language sql immutable parallel safe
return left(coalesce(query, ''), 10000);

-- The terms of a query that the collection holds, at most the 64 rarest, rarest first.
create or replace function ragsql._query_terms(c ragsql._collections, query text)
returns ragsql._weighted_terms
language plpgsql stable set search_path from current set client_min_messages = warning
set enable_seqscan = off as $$
declare
    q _weighted_terms;
begin
    select * into q.chunks, q.mean_length from _size(c);
    execute format($sql$
        select coalesce(array_agg(term), '{}'), array_agg(_idf(holders, $2))
        from (
            select term, sum(chunks) as holders from %s where term = any($1)
            group by term having sum(chunks) > 0
            order by holders, term limit 64
        ) as rarest
    $sql$, c.terms) into q.terms, q.weights
    using tsvector_to_array(_lexemes(_query_text(query), c.language::regconfig)), q.chunks;
    return q;
end $$;

-- The caller's vector, or else the model's. Null if neither is to be had.
create or replace function ragsql._query_vector(
    c ragsql._collections, query text, embedding vector, is_required boolean default false
) returns vector
language plpgsql stable set search_path from current as $$
begin
    if embedding is not null then
        perform _require(
            vector_dims(embedding) = c.dimensions,
            format('the embedding has %s dimensions, not %s', vector_dims(embedding), c.dimensions),
            format('Embed the query with %s, as the collection was.', c.embedder));
        return case when vector_norm(embedding) > 0 then l2_normalize(embedding) end;
    elsif (query ~ '\S') is not true then
        return null;
    elsif c.model_id is not null or is_required then
        return embed(query, c.name);
    end if;
    raise notice 'searching by keywords and their neighbours: % does not run in this database',
        c.embedder using hint = 'Pass the query''s vector as embedding to search by meaning.';
    return null;
end $$;

-- The "quoted phrases" of a query, in the form in which they are compared.
create or replace function ragsql._phrases(query text) returns text[]
language plpgsql immutable parallel safe set search_path from current as $$
begin
    -- A quote straight after a digit, as in 27" or 15", opens nothing.
    return array(
        select _plain(quoted[1])
        from regexp_matches(_query_text(query), '(?<![0-9])["“„«]([^"“”„«»]*)["”“»]', 'g') as quoted
        where _plain(quoted[1]) <> ' ');
end $$;

-- Here and in ragsql._nearest, a subquery hides a long array, which the planner would pore over.
create or replace function ragsql._children(c ragsql._collections, parent_ids bigint[])
returns bigint[]
language plpgsql stable set enable_seqscan = off as $$
declare
    ids bigint[];
begin
    execute format('select array(select id from %s where parent_id = any((select $1)::bigint[]))',
                   c.chunks) into ids using parent_ids;
    return ids;
end $$;

-- Which chunks the filters and phrases allow. Few are listed by id, and are searched exactly.
-- Many are given as a condition on `parent_id`, and are searched through the indexes.
create or replace function ragsql._scope(
    c ragsql._collections, query text, metadata jsonb, filter jsonpath
) returns ragsql._allowed_chunks
language plpgsql stable set search_path from current set client_min_messages = warning as $$
declare
    few integer;
    on_document text := 'true';
    on_parent text := 'true';
    phrase text;
    required tsquery;
    ids bigint[];
begin
    if metadata is not null then
        perform _require(jsonb_typeof(metadata) = 'object', 'metadata is not a JSON object',
                         'Pass an object such as ''{"team": "ops"}''.');
        on_document := format('d.facets @> %L and d.metadata @> %L',
                              metadata - '{uri,title}'::text[], metadata);
    end if;
    if filter is not null then
        perform _require(
            jsonb_typeof(jsonb_path_query_first('{}', filter, silent => true))
                in ('boolean', 'null'),
            format('the filter %s is not a predicate', filter),
            'Write a condition, such as ''$.year >= 2024'' or ''exists($.team)''.');
        on_document := format('%s and d.facets @@ %L', on_document, filter);
    end if;
    foreach phrase in array _phrases(query) loop
        select string_agg(quote_literal(term), ' & ') into required
        from unnest(tsvector_to_array(_lexemes(phrase, c.language::regconfig))) as term;
        on_parent := concat(on_parent, ' and p.lexemes @@ ' || quote_literal(required),
                            format(' and strpos(_plain(p.content), %L) > 0', phrase));
    end loop;
    if on_document = 'true' and on_parent = 'true' then
        return ('true'::text, ids);
    end if;

    -- Each "offset 0" pins the join's order, which stale statistics could otherwise upset.
    few := greatest(2000, 16 * sqrt((_size(c)).chunks));
    execute format(case on_parent
        when 'true' then 'select array(select p.id from %1$s as d,
            lateral (select id from %2$s where document_id = d.id offset 0) as p
            where %3$s limit $1)'
        else 'select array(select p.id from %2$s as p,
            lateral (select from %1$s as d where d.id = p.document_id and %3$s offset 0) as d
            where %4$s limit $1)'
    end, c.documents, c.parents, on_document, on_parent) into ids using few + 1;
    if cardinality(ids) <= few then
        return ('true'::text, _children(c, ids));
    end if;
    return (format(
        'exists (select from %s as p join %s as d on d.id = p.document_id
                 where p.id = parent_id and %s and %s offset 0)',
        c.parents, c.documents, on_document, on_parent), null::bigint[]);
end $$;
