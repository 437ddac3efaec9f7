-- A query with a `sort` lists the documents that match it, each at its best hit.

-- The inner cast has the list parsed once, and not for each row.
create or replace function ragsql._listing_test(document_ids bigint[]) returns text
language sql stable
return format('d.id = any((select %L::bigint[])::bigint[])', document_ids);

-- The queries, among these documents. If the list of matches `is_cut`, the best may be missing from
-- it, so each other document is tested.
create or replace function ragsql._each_among(
    queries ragsql._query[], document_ids bigint[], is_cut boolean default false
) returns ragsql._query[]
language plpgsql stable set search_path from current as $$
declare
    q _query;
    narrowed _query[];
begin
    foreach q in array queries loop
        q.scope := _with_chunks(_narrowed(q.scope, format('(%s)', concat_ws(
            ' or ', _listing_test(document_ids), case when is_cut and q.clauses <> '{}'
                then _meeting_test(q.c, format('%L::_clause[]', q.clauses)) end))));
        narrowed := narrowed || q;
    end loop;
    return narrowed;
end $$;

-- The best hit of each of a page's documents, in the page's order.
create or replace function ragsql._best_hits(
    r ragsql._request, queries ragsql._query[], ids bigint[]
) returns ragsql.hit[]
language plpgsql stable set search_path from current as $$
declare
    skipped constant integer := r.offset;
    narrowed _query[];
    h hit;
    hits hit[] := '{}';
begin
    if (cardinality(ids) > 0) is not true then
        return hits;
    end if;
    narrowed := _each_among(queries, ids);
    select 'document', 0, cardinality(ids), null into r.distinct, r.offset, r.k, r.min_confidence;
    for h in
        select * from _hits(r, narrowed, (_ranking(r, narrowed, r.k)).listed)
        order by array_position(ids, document_id)
    loop
        h.rank := skipped + cardinality(hits) + 1;
        hits := hits || h;
    end loop;
    return hits;
end $$;
