-- What SQL that reads a followed collection's tables directly may see. Writers, who do the upkeep,
-- see everything.

create or replace function ragsql._guard(c ragsql._collections, relation text, test text)
returns void
language plpgsql set client_min_messages = warning as $$
begin
    execute format($sql$
        alter table %1$s enable row level security;
        drop policy if exists followed_rows on %1$s;
        create policy followed_rows on %1$s using (
            case when (select has_table_privilege(%2$L::regclass, 'insert')) then true
            else %3$s end)
    $sql$, relation, c.documents, test);
end $$;

-- The same, for a table whose rows can be seen just when the row that they refer to can.
create or replace function ragsql._guard_by(
    c ragsql._collections, relation text, reference text, referred text
) returns void
language sql
return ragsql._guard(c, relation, format(
    'exists (select from %s as r where r.id = %s.%I offset 0)', referred, relation, reference
));

-- A row of the keyword index names many chunks, so it is only for a role that no policy binds.
create or replace function ragsql._may_read_index(number integer) returns boolean
language plpgsql stable set search_path from current as $$
begin
    return exists (
        select from _readable_collections as c, _source_facts(row(c.*)::_collections)
        where id = number and may_read and not row_security_active(source));
end $$;

-- The test that a view makes of a document `d`, for the tenant that search/guarded.sql has set. A
-- subquery for that would keep the test from being inlined.
create or replace function ragsql._seen_test(c ragsql._collections) returns text
language sql stable
return concat_ws(
    ' and ',
    ragsql._row_test(c, 'd', $sql$coalesce(current_setting('ragsql.of_tenant', true), '')$sql$),
    ragsql._newest_test(c)
);

-- A policy tests every vector that a scan sorts. So a table of vectors also has a view, which sorts
-- the listed chunks first and tests only the nearest, as those of following/index_views.sql do.
create or replace function ragsql._guard_vectors(c ragsql._collections, vectors text) returns void
language plpgsql set search_path from current as $$
begin
    perform _guard_by(c, vectors, 'parent_id', c.parents);
    execute format($sql$
        create or replace view %1$s_nearest with (security_barrier) as
        select v.chunk_id
        from (select chunk_id, parent_id from %1$s
              where chunk_id = any((select nullif(current_setting('ragsql.listed', true), '')
                                    ::bigint[])::bigint[])
              order by embedding <#> (select nullif(current_setting('ragsql.target', true), '')
                                      ::halfvec), chunk_id offset 0) as v,
             lateral (select from %2$s as p, lateral (
                          select * from %3$s where id = p.document_id offset 0) as d
                      where p.id = v.parent_id and %4$s offset 0) as seen
        offset 0
    $sql$, vectors, c.parents, c.documents, _seen_test(c));
    perform _make_private(vectors || '_nearest');
    perform _copy_grants(vectors, vectors || '_nearest', only_reading => true);
end $$;

create or replace function ragsql._guard_collection(c ragsql._collections) returns void
language plpgsql set search_path from current as $$
begin
    perform _guard(c, c.documents, _row_test(c, c.documents));
    perform _guard(c, c.changes, 'watched is null and ' || _fitting_test(c, 'uri', 'fingerprint'));
    perform _guard_by(c, t, 'document_id', c.documents)
    from unnest(array[c.parents, c.chunks, c.jobs, c.data_tables, c.data_rows]) as t;
    perform _guard_vectors(c, t)
    from unnest(array[c.vectors, c.next_vectors]) as t where to_regclass(t) is not null;
    perform _guard(c, t, format('(select _may_read_index(%s))', c.id))
    from unnest(array[c.terms, c.postings]) as t;
    perform _guard(c, _source_object(c, 'bookmark'), 'false');
    -- It has no columns, and shows only how many changes wait.
    execute format('create or replace view %s as select from %s offset 0',
                   _source_object(c, 'backlog'), c.changes);
end $$;

-- What goes with the right to read a followed collection, beside its tables.
create or replace function ragsql._source_relations(c ragsql._collections) returns text[]
language sql immutable parallel safe
return case when c.follows is not null then array[
    ragsql._source_object(c, 'seen_chunks'), ragsql._source_object(c, 'seen_terms'),
    ragsql._source_object(c, 'seen_postings'), ragsql._source_object(c, 'backlog'),
    ragsql._source_object(c, 'missed'), c.vectors || '_nearest'
] end;

-- The views, the triggers and two of the policies go with the functions that they call.
create or replace function ragsql._drop_source_objects(c ragsql._collections) returns void
language plpgsql set search_path from current set client_min_messages = warning as $$
begin
    perform _drop_computing(c);
    execute format('drop function if exists %s, %s, %s cascade; drop view %s; drop sequence %s',
                   _source_object(c, 'note'), _source_object(c, 'fitting'),
                   _source_object(c, 'is_bound'), _source_object(c, 'backlog'),
                   _source_object(c, 'missed'));
end $$;
