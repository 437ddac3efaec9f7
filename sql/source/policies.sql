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

-- Under a policy, a search reads the index through views. A view reads with its owner's rights, yet
-- tests each row as the caller, and it does that last, so that few rows are tested. It takes no
-- arguments, so settings say what to look up (search/guarded.sql).
--
--   _seen_chunks_N     the chunks of the visible documents, to look up by uri
--   _seen_terms_N      those of the terms that a visible chunk holds, the commonest first
--   _seen_postings_N   the visible chunks that hold the terms, about the best first
create or replace function ragsql._create_index_views(c ragsql._collections) returns void
language plpgsql set search_path from current as $$
declare
    setting constant text := $sql$(select nullif(current_setting('ragsql.%s', true), '')::%s)$sql$;
    terms constant text := format(setting, 'terms', 'text[]');
    prefix constant text := format(setting, 'prefix', 'text');
    listed constant text := format(setting, 'chunks', 'bigint[]');
    is_listed constant text := format('(%1$s is null or id in (select unnest(%1$s)))', listed);
    -- A format for the rows of a table that are asked for.
    asked constant text := format($sql$(
        select * from %%1$s where term = any(%1$s::text[]) union all
        select * from %%1$s where term >= %2$s and term < %2$s || chr(1114111)
            and term <> all(%1$s::text[]))
    $sql$, terms, prefix);
    -- The chunk that is `posted`, if it is visible.
    seen constant text := format($sql$(
        select k.parent_id, k.document_id
        from %s as k, lateral (select * from %s where id = k.document_id offset 0) as d
        where k.id = posted.id and %s offset 0)
    $sql$, c.chunks, c.documents, _row_test(c, 'd'));
begin
    execute format($sql$
        create or replace view %s with (security_barrier) as
        select k.id
        from (select id from %s as d where uri = any(%s::text[]) and %s and %s offset 0) as d,
             lateral (select id from %s where document_id = d.id offset 0) as p,
             lateral (select id from %s where parent_id = p.id offset 0) as k
    $sql$, _source_object(c, 'seen_chunks'), c.documents, format(setting, 'uris', 'text[]'),
        _row_test(c, 'd'), _newest_test(c), c.parents, c.chunks);

    -- The caller may name `witnesses`, chunks whose parents hold the terms. Else a term's postings are tried:
    -- a sample first, as one tenant's chunks may all lie at the end of a list.
    execute format($sql$
        create or replace view %1$s with (security_barrier) as
        select term, holders
        from (select term, sum(chunks) as holders from %2$s as asked
              group by term having sum(chunks) > 0 order by holders desc, term offset 0) as t
        where term in (
            select unnest(tsvector_to_array(parent.lexemes))
            from unnest(%7$s) as posted(id), lateral %6$s as k, %8$s as parent
            where parent.id = k.parent_id
        ) or exists (
            select from unnest(case when %4$s is null and holders > 100
                                    then '{31, 0}' else '{0}' end::integer[]) as mask, lateral (
                select from (select unnest(chunk_ids) as id from %3$s where term = t.term) as p
                where hashint8(id) & mask = 0 and %5$s
                    and (select true from (select p.id) as posted, lateral %6$s as k)
                offset 0) as holder
            offset 0)
        offset 0
    $sql$, _source_object(c, 'seen_terms'), format(asked, c.terms), c.postings, listed, is_listed,
        seen, format(setting, 'witnesses', 'bigint[]'), c.parents);

    -- The heaviest lists, up to a budget, are added up first (search/postings.sql).
    execute format($sql$
        create or replace view %1$s with (security_barrier) as
        with list as materialized (
            select chunk_ids, (64 * idf * impact)::integer as weight,
                   sum(size) over (order by idf * idf * impact desc rows unbounded preceding) - size
                       < %3$s as is_heavy
            from (select *, coalesce((%4$s::float8[])[array_position(%5$s, term)], 1) as idf
                  from %2$s as asked) as weighted
        ), heavy as materialized (
            select id from (select unnest(chunk_ids) as id, weight from list where is_heavy) as p
            where %6$s group by id order by sum(weight) desc, id
        )
        select posted.id, k.parent_id, k.document_id
        from (table heavy union all (
            select id from (select unnest(chunk_ids) as id, weight from list where not is_heavy) as p
            where %6$s group by id having id not in (table heavy) order by sum(weight) desc, id
        ) offset 0) as posted, lateral %7$s as k
        offset 0
    $sql$, _source_object(c, 'seen_postings'), format(asked, c.postings),
        format(setting, 'budget', 'float8'), format(setting, 'weights', 'float8[]'), terms,
        is_listed, seen);
end $$;

create or replace function ragsql._guard_collection(c ragsql._collections) returns void
language plpgsql set search_path from current as $$
begin
    perform _guard(c, t, _row_test(c, t)) from unnest(array[c.documents, c.changes]) as t;
    perform _guard_by(c, t, 'document_id', c.documents)
    from unnest(array[c.parents, c.chunks, c.jobs, c.data_tables, c.data_rows]) as t;
    perform _guard_by(c, t, 'parent_id', c.parents)
    from unnest(array[c.vectors, c.next_vectors]) as t where to_regclass(t) is not null;
    perform _guard(c, t, format('(select _may_read_index(%s))', c.id))
    from unnest(array[c.terms, c.postings]) as t;
    perform _guard(c, _source_object(c, 'bookmark'), 'false');
    perform _create_index_views(c);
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
    ragsql._source_object(c, 'missed')
] end;

-- The views, the triggers and two of the policies go with the functions that they call.
create or replace function ragsql._drop_source_objects(c ragsql._collections) returns void
language plpgsql set search_path from current set client_min_messages = warning as $$
begin
    execute format('drop function if exists %s, %s, %s cascade; drop view %s; drop sequence %s',
                   _source_object(c, 'note'), _source_object(c, 'fitting'),
                   _source_object(c, 'is_bound'), _source_object(c, 'backlog'),
                   _source_object(c, 'missed'));
end $$;
