-- A query with a `sort` lists the documents that match it, each at its best hit.

create or replace function ragsql._among(s ragsql._scope, document_ids bigint[])
returns ragsql._scope
language sql stable
return ragsql._narrowed(s, format('d.id = any((select %L)::bigint[])', document_ids));

-- The best hit of each of a page's documents, in the page's order.
create or replace function ragsql._best_hits(
    r ragsql._request, queries ragsql._query[], ids bigint[]
) returns ragsql.hit[]
language plpgsql stable set search_path from current as $$
declare
    skipped constant integer := r.offset;
    q _query;
    narrowed _query[];
    h hit;
    hits hit[] := '{}';
begin
    if (cardinality(ids) > 0) is not true then
        return hits;
    end if;
    foreach q in array queries loop
        q.scope := _with_chunks(_among(q.scope, ids));
        narrowed := narrowed || q;
    end loop;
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
