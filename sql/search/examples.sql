-- `like`: a document stands in for the query.

-- The document that a request names, with its opening and its mean vector. A bare uri is sought in
-- the collections that are searched. The filters don't apply to it.
create or replace function ragsql._example(
    r ragsql._request, scopes ragsql._scope[],
    out c ragsql._collections, out uri text, out opening text, out centroid vector
)
language plpgsql stable set search_path from current set enable_seqscan = off as $$
declare
    s _scope;
    one record;
begin
    uri := coalesce(r.like ->> 'uri', r.like #>> '{}');
    if jsonb_typeof(r.like) = 'object' then
        scopes := array[_scope_of(
            _collection(r.like ->> 'collection'),
            r.scope - '{metadata,filter,variables,where,uris}'::text[])];
    end if;
    foreach s in array scopes loop
        execute format($sql$
            select _query_text(concat_ws(' ', title, _query_text(content))) as opening, (
                select l2_normalize(sum(v.embedding::vector))
                from %s as p join %s as v on v.parent_id = p.id where p.document_id = d.id) as centroid
            from %s as d where uri = $1 and %s
        $sql$, (s.c).parents, (s.c).vectors, (s.c).documents, s.visible) into one using uri;
        continue when one.opening is null;
        perform _require(
            opening is null,
            format('like names a document in both "%s" and "%s"', c.name, (s.c).name),
            format('Say which, as in: {"collection": %s, "uri": %s}',
                   to_json(c.name), to_json(left(uri, 200))));
        c := s.c;
        opening := one.opening;
        centroid := one.centroid;
    end loop;
    perform _require(opening is not null, format('like names no document: %s', left(uri, 200)),
                     'Pass the uri of a hit.');
end $$;
