-- How many documents match a request, and how they spread over the values of its facets.

create or replace function ragsql._most_counted() returns integer
language sql immutable parallel safe
return 10000;

-- A condition on a document `d`: the caller sees it, and it has a parent that a hit could be.
create or replace function ragsql._may_be_hit(s ragsql._scope) returns text
language sql stable
return concat_ws(' and ', s.on_document, case
    when s.on_parent <> 'true' then format(
        'exists (select from %s as p where p.document_id = d.id and %s offset 0)',
        (s.c).parents, s.on_parent
    )
end);

-- The documents that meet a clause, among some or among all. Null if there are too many to list.
create or replace function ragsql._holders(
    s ragsql._scope, clause ragsql._clause, among bigint[]
) returns bigint[]
language plpgsql stable set search_path from current set enable_seqscan = off as $$
declare
    c constant _collections := s.c;
    most_postings constant integer := 5 * _most_counted();
    lists constant text := format('%s where term = any($3) or term ^@ $4', c.postings);
begin
    if s.is_guarded and row_security_active(c.parents) then
        return (select case when count(*) < most_postings
                       then coalesce(array_agg(distinct document_id), '{}') end
                from _seen_holders(s, clause.terms, most_postings, clause.prefix, budget => 'infinity'));
    end if;
    execute format(
        'select array(select distinct document_id from %s) '
        'where $2 is not null or (select coalesce(sum(size), 0) from %s) <= $5',
        case when row_security_active(c.parents)  -- A policy keeps GIN out of the plan.
            then format('%s where id = any(array(select unnest(chunk_ids) from %s))', c.chunks, lists)
            else format('%s where lexemes @@ $1 and ($2 is null or document_id = any($2))', c.parents)
        end, lists)
    into among using clause.test, among, clause.terms, clause.prefix, most_postings;
    return among;
end $$;

-- The test that a document `d` meets each of some `clauses`, which are SQL, in any of its parents.
create or replace function ragsql._meeting_test(c ragsql._collections, clauses text) returns text
language sql stable
return format($sql$not exists (
    select from unnest(%s) as clause where not exists (
        select from %s as p  -- "is true" keeps GIN out, which is slow for so few.
        where p.document_id = d.id and (p.lexemes @@ clause.test) is true offset 0
    ) offset 0)$sql$, clauses, c.parents);

-- The documents that meet every clause, in any of their parents: up to one more than are counted.
-- Indexes narrow them down, the rarest clause first, and the rest is tested on each.
create or replace function ragsql._matching_documents(q ragsql._query) returns bigint[]
language plpgsql stable set search_path from current set enable_seqscan = off as $$
declare
    few constant integer := 30;
    has_policy constant boolean := row_security_active((q.c).parents);
    clauses _clause[] := array(
        select one from unnest(q.clauses) as one order by one.weight desc, one.terms);
    ids bigint[];
begin
    if clauses = '{}' then
        return '{}';
    elsif (q.scope).chunk_ids is not null then
        execute format('select array(select distinct document_id from %s where id = any($1))',
                       (q.c).chunks) into ids using (q.scope).chunk_ids;
    elsif has_policy then
        ids := _holders(q.scope, clauses[1], null);
    end if;
    while not has_policy and clauses <> '{}' and coalesce(cardinality(ids) > few, true) loop
        ids := _holders(q.scope, clauses[1], ids);
        exit when ids is null;
        clauses := clauses[2:];
    end loop;
    execute format($sql$
        select array(
            select id from %s as d
            where ($1 is null or id = any((select $1)::bigint[]))
                and ($2 = '{}' or %s) and %s
            limit $3)
    $sql$, (q.c).documents, _meeting_test(q.c, '$2'), _may_be_hit(q.scope))
    into ids using ids, clauses, _most_counted() + 1;
    return ids;
end $$;

-- Each value that these documents have for one of the keys, with how many have it.
create or replace function ragsql._facet_values(
    c ragsql._collections, document_ids bigint[], keys text[]
) returns table (key text, value text, documents bigint)
language plpgsql stable set search_path from current set enable_seqscan = off as $$
begin
    return query execute format($sql$
        with held as (
            select key, _facet(d.facets, key) as value, count(*) from %s as d, unnest($2) as key
            where d.id = any((select $1)::bigint[]) group by 1, 2
        )
        select key, value #>> '{}', count from held where jsonb_typeof(value) <> 'array'
        union all
        select key, item, count
        from held, lateral (select distinct jsonb_path_query(value, '$[*]') #>> '{}') as list(item)
        where jsonb_typeof(value) = 'array' and item is not null
    $sql$, c.documents) using document_ids, keys;
end $$;

-- The part of a response that counts these documents.
create or replace function ragsql._counts(
    r ragsql._request, scopes ragsql._scope[], document_ids bigint[]
) returns jsonb
language plpgsql stable set search_path from current as $$
declare
    most_values constant integer := 1000;  -- For each key, the commonest.
    ids constant bigint[] := array(select distinct unnest(document_ids) order by 1);
    counted constant bigint[] := ids[:_most_counted()];
    facets jsonb := '{}';
begin
    if r.facets <> '{}' then
        with tally as (
            select key, value, sum(documents) as documents,
                   row_number() over (
                       partition by key order by sum(documents) desc, value collate "C") as place
            from unnest(scopes) as s, _facet_values(s.c, counted, r.facets)
            group by key, value
        )
        select jsonb_object_agg(wanted, coalesce((
            select jsonb_object_agg(value, documents) from tally
            where key = wanted and place <= most_values), '{}'))
        into facets from unnest(r.facets) as wanted;
    end if;
    return jsonb_build_object(
        'matches', cardinality(counted), 'counts_exact', counted = ids, 'facets', facets);
end $$;
