-- A search box's whole job: one request, one response.

-- The uris of documents that rest on rows of watched tables, if no worker has named them yet. Only
-- a writer sees such changes.
create or replace function ragsql._unnamed_uris(c ragsql._collections) returns setof text
language plpgsql stable set search_path from current set enable_seqscan = off as $$
begin
    return query execute format($sql$
        select _touched_uris($1, watched, array_agg(metadata), $2)
        from (select * from %s where uri = '' and watched is not null limit $2) as k
        group by watched
    $sql$, c.changes) using c, _most_counted();
exception when data_exception or cardinality_violation or plpgsql_error
    or syntax_error_or_access_rule_violation
then
    return;  -- The select that gives keys has failed, and a sweep will follow.
end $$;

-- A query for the versions of visible documents that wait for a worker. It needs $2 to be the
-- collection.
create or replace function ragsql._waiting_sql(s ragsql._scope) returns text
language plpgsql immutable set search_path from current as $$
begin
    return format($sql$
        select * from (
            select uri, fingerprint, interim, d.id, put_digest from %s as j, lateral (
                select * from %s where id = j.document_id and revision = j.revision offset 0) as d
            where error is null %s) as d
        where %s
    $sql$, (s.c).jobs, (s.c).documents,
        case when (s.c).follows is not null then format(
            'union all select uri, fingerprint, id, null, null from %s where watched is null',
            (s.c).changes) end || case when (s.c).follows ? 'watch'
            then ' union all select _unnamed_uris($2), _unknown(), null, null, null' else '' end,
        s.visible);
end $$;

-- What a search can't find yet: how many visible documents wait for a worker, whether no search at
-- all finds some of those rows, and how far an ingest has come with the files that are new. That is
-- null if there are none.
create or replace function ragsql._unfinished(
    s ragsql._scope, out waiting bigint, out lacks_rows boolean, out ingesting jsonb
)
language plpgsql stable set search_path from current as $$
begin
    execute format($sql$
        select (select count(distinct uri) from (%s limit $1) as counted), (
            select jsonb_build_object(
                'done', count(*) filter (where status <> 'new'), 'files', count(*))
            from %2$s where exists (select from %2$s where status = 'new') having count(*) > 0)
    $sql$, _waiting_sql(s), (s.c).files)
    into waiting, ingesting using _most_counted(), s.c;
    if waiting > 0 and (s.c).follows is not null then
        execute format($sql$
            select exists (
                select from (%s and d.id is null limit $1) as change
                where not exists (select from %s as d where d.uri = change.uri and %s offset 0))
        $sql$, _waiting_sql(s), (s.c).documents, s.visible)
        into lacks_rows using _most_counted(), s.c;
    end if;
end $$;

-- What to tell of a collection that may lack rows. Whoever searches reads it, so it names no table.
create or replace function ragsql._lack_warning(s ragsql._scope) returns text
language sql stable
return format(case (s).visible
    when 'false' then 'Collection "%s" follows no table any more, so nothing in it can be found.'
    else 'Some rows of collection "%s" are still to be read, so hits and counts may be incomplete.'
end, ((s).c).name);

create or replace function ragsql._browsing_response(r ragsql._request, scopes ragsql._scope[])
returns jsonb
language plpgsql stable set search_path from current as $$
declare
    list constant record := _browse(r, scopes, r.offset + r.k + 1);
    last constant integer := _page_end(r, cardinality(list.ids));
begin
    return jsonb_build_object(
        'has_more', coalesce(cardinality(list.ids) > last, false),
        'hits', array(
            select hit from unnest(scopes) as s, _shown(s.c, '{}', array(
                select h from _document_hits(
                    s, r, list.ids[r.offset + 1:last], list.boosts[r.offset + 1:last]) as h)) as hit
            order by hit -> 'rank')
    ) || case when r.counts then _counts(r, scopes, list.counted) else '{}' end;
end $$;

create or replace function ragsql._searching_response(r ragsql._request, scopes ragsql._scope[])
returns jsonb
language plpgsql stable set search_path from current
set plan_cache_mode = force_generic_plan as $$
declare
    queries constant _query[] := _queries(r, scopes);
    list constant record :=
        _ranking(r, queries, case when r.sort is null then r.offset + r.k + 1 else 0 end);
    matching constant bigint[] := case when r.counts or r.sort is not null then array(
        select unnest(_matching_documents(q)) from unnest(queries) as q
        union all
        select (chunk).document_id from unnest(list.best)
        where r.mode <> 'keyword' and not _is_doubtful(evidence)) end;
    listed integer := cardinality(list.listed);
    sorted bigint[];
    ranked _ranked[];
    hits hit[];
begin
    if r.sort is null then
        hits := array(select h from _hits(r, queries, list.listed) as h);
    elsif r.sort = '"relevance"' then
        select coalesce(r.distinct, 'document'), null into r.distinct, r.min_confidence;
        ranked := (_ranking(r, _each_among(queries, matching), r.offset + r.k + 1)).listed;
        listed := coalesce(cardinality(ranked), 0);
        hits := array(select h from _hits(r, queries, ranked) as h);
    else
        sorted := (_browse(
            r, array(select _scope_among(q, matching) from unnest(queries) as q),
            r.offset + r.k + 1)).ids;
        listed := coalesce(cardinality(sorted), 0);
        hits := _best_hits(r, queries, sorted[r.offset + 1:_page_end(r, listed)]);
    end if;
    return jsonb_build_object(
        'corrected', case when r.like is null then nullif(queries[1].text, r.query) end,
        'has_more', listed > _page_end(r, listed),
        'hits', array(
            select hit from unnest(queries) as q, _shown(q.c, q.terms, hits) as hit
            order by hit -> 'rank')
    ) || case when r.counts then _counts(r, scopes, matching) else '{}' end;
end $$;

create or replace function ragsql._find(r ragsql._request) returns jsonb
language plpgsql stable set search_path from current
set plan_cache_mode = force_generic_plan as $$
declare
    scopes constant _scope[] := _scopes(r);
    is_search constant boolean :=
        r.query ~ '\S' or num_nonnulls(r.like, r.embedding, r.embeddings) > 0;
    response constant jsonb :=
        '{"corrected": null, "matches": null, "counts_exact": null, "facets": null}'
        || case when is_search then _searching_response(r, scopes)
                else _browsing_response(r, scopes) end;
begin
    return response || (
        select jsonb_build_object(
            'waiting', sum(waiting),
            'ingesting', jsonb_object_agg((s.c).name, ingesting) filter (where ingesting is not null),
            'warnings', array_remove(array_agg(warning), null),
            'counts_exact', case when r.counts
                then (response -> 'counts_exact')::boolean and count(warning) = 0 end)
        from unnest(scopes) as s, _unfinished(s), lateral (
            select case when s.may_lack_rows or lacks_rows then _lack_warning(s) end) as w(warning));
end $$;

create or replace function ragsql.find(request jsonb) returns jsonb
language plpgsql stable set search_path from current set jit = off as $$
begin
    return _find(_read_request(request));
end $$;
comment on function ragsql.find is
'A page of hits with highlights and links, and the counts that go with it.';

-- The same request from a client that has the models. It gets the response of `find`, or only the
-- hits of `search`, or else the texts that it must embed and send with the request again.
create or replace function ragsql._reply(
    request jsonb, vectors jsonb, prefers_sql boolean, only_hits boolean
) returns jsonb
language plpgsql stable set search_path from current set jit = off as $$
declare
    r _request := _read_request(request);
    scopes _scope[];
    wanted text;
begin
    r.sent_vectors := vectors;
    r.prefers_sql := prefers_sql;
    if only_hits then
        scopes := _scopes(r);
        return jsonb_build_object(
            'hits', array(select h from _search(r, scopes) as h),
            'warnings', array(select _lack_warning(s) from unnest(scopes) as s where may_lack_rows));
    end if;
    return _find(r);
exception when sqlstate 'RG001' then
    get stacked diagnostics wanted = pg_exception_detail;
    return jsonb_build_object('embed', wanted::jsonb);
end $$;
