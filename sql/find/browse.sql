-- A request with no query lists documents.

-- A query for the documents of all its collections that pass, with what orders them.
create or replace function ragsql._passing_documents(r ragsql._request, scopes ragsql._scope[])
returns text
language plpgsql stable set search_path from current as $$
begin
    return (
        select string_agg(format(
            'select d.id, d.uri, %1$s as boost, _sort_number(_facet(d.typed, %2$L)) as sort_number,
                    _sort_text(_facet(d.facets, %2$L), _facet(d.typed, %2$L)) collate "C"
                        as sort_text,
                    %3$s as distinct_value
             from %4$s as d where %5$s',
            _boost(r), coalesce(r.sort ->> 'key', 'modified'), _distinct_value(r),
            (s.c).documents, _may_be_hit(s)), ' union all ')
        from unnest(scopes) as s);
end $$;

-- The first `wanted` documents of the list, each with its boost, and those that are to be counted.
create or replace function ragsql._browse(
    r ragsql._request, scopes ragsql._scope[], wanted integer,
    out ids bigint[], out boosts float8[], out counted bigint[]
)
language plpgsql stable set search_path from current as $$
declare
    passing constant text := _passing_documents(r, scopes);
    in_order constant text := format(
        'boost desc, sort_number %1$s nulls last, sort_text %1$s nulls last, uri, id',
        case when r.sort -> 'key' is null or r.sort @> '{"descending": true}' then 'desc' end);
begin
    execute format($sql$
        select array_agg(id), array_agg(boost), array(select id from (%1$s) as d limit $2)
        from (select * from (%2$s) as d order by %3$s limit $1) as first
    $sql$, passing, case when r.distinct is null then passing else format(
        'select distinct on (distinct_value) * from (%s) as d order by distinct_value, %s',
        passing, in_order) end, in_order)
    into ids, boosts, counted
    using least(wanted, _longest_list() + 1), case when r.counts then _most_counted() + 1 else 0 end;
end $$;

-- Documents as hits. Each shows its first parent that passes, if it has been cut yet.
create or replace function ragsql._document_hits(
    s ragsql._scope, r ragsql._request, ids bigint[], boosts float8[]
) returns setof ragsql.hit
language plpgsql stable set search_path from current set enable_seqscan = off as $$
begin
    return query execute format($sql$
        select $3 + place::integer, coalesce(boost, 0), null::float8, null::float8, null::float8,
               jsonb_strip_nulls(jsonb_build_object('boost', boost)), d.uri collate "default",
               d.title, p.heading, p.page, p.start_line, p.end_line,
               coalesce(_chunk_text(p.content, k.start, k.size, k.own_text), ''),
               coalesce(p.content, ''), d.metadata, $4, d.id, p.id, k.id, 1::float8
        from unnest($1, $2) with ordinality as listed(id, boost, place)
        join %s as d using (id)
        left join lateral (
            select * from %s as p where document_id = d.id and %s order by position limit 1
        ) as p on true
        left join lateral (
            select * from %s where parent_id = p.id order by position limit 1) as k on true
    $sql$, (s.c).documents, (s.c).parents, s.on_parent, (s.c).chunks)
    using ids, boosts, r.offset, (s.c).name;
end $$;
