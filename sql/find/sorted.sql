-- A query with a `sort` lists the documents that match it, each at its best hit.

-- A query's scope, among these documents. A list of more than are counted was cut short, and the
-- first in order may be missing from it, so each other document is tested. The inner cast has the
-- list parsed once, and not for each row.
create or replace function ragsql._scope_among(q ragsql._query, document_ids bigint[])
returns ragsql._scope
language plpgsql stable set search_path from current as $$
begin
    return _narrowed(q.scope, format(
        '(d.id = any((select %L::bigint[])::bigint[]) or %s)', document_ids,
        case when cardinality(document_ids) > _most_counted() and q.clauses <> '{}'
            then _meeting_test(q.c, format('%L::_clause[]', q.clauses)) else 'false' end));
end $$;

create or replace function ragsql._each_among(queries ragsql._query[], document_ids bigint[])
returns ragsql._query[]
language plpgsql stable set search_path from current as $$
declare
    q _query;
    narrowed _query[];
begin
    foreach q in array queries loop
        q.scope := _with_chunks(_scope_among(q, document_ids));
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
