-- Under a policy or for a tenant, a search reads the index through views. A view reads with its
-- owner's rights, yet tests each row as the caller, and it does that last, so that few rows are
-- tested. It takes no arguments, so settings say what to look up (search/guarded.sql).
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
    -- A long list takes a while to read, so its size comes apart from it.
    size constant text := format(setting, 'chunk_count', 'integer');
    is_listed constant text := format('(%s is null or id in (select unnest(%s)))', size, listed);
    is_visible constant text := _seen_test(c);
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
    $sql$, c.chunks, c.documents, is_visible);
    few_chunks constant integer := 500;
    ranking text;
    name text;
begin
    execute format($sql$
        create or replace view %s with (security_barrier) as
        select k.id
        from (select id from %s as d where uri = any(%s::text[]) and %s offset 0) as d,
             lateral (select id from %s where document_id = d.id offset 0) as k
    $sql$, _source_object(c, 'seen_chunks'), c.documents, format(setting, 'uris', 'text[]'),
        is_visible, c.chunks);

    -- The caller may name `witnesses`, chunks whose parents hold the terms. Else a term's postings
    -- are tried: a sample first, as one tenant's chunks may all lie at the end of a list. If the scope
    -- lists only a few chunks, to read those is quicker than to go through a common word's postings.
    execute format($sql$
        create or replace view %1$s with (security_barrier) as
        with few as materialized (select id, lexemes from %9$s where id = any(%4$s::bigint[]))
        select term, holders
        from (select term, sum(chunks) as holders from %2$s as asked
              group by term having sum(chunks) > 0 order by holders desc, term offset 0) as t
        where term in (
            select unnest(tsvector_to_array(parent.lexemes))
            from unnest(%7$s) as posted(id), lateral %6$s as k, %8$s as parent
            where parent.id = k.parent_id
        ) or case when %11$s <= %10$s then exists (
            select from few as posted
            where lexemes @@ (select quote_literal(t.term)::tsquery)
                and (select true from %6$s as k)
            offset 0
        ) else exists (
            select from unnest(case when %11$s is null and holders > 100
                                    then '{31, 0}' else '{0}' end::integer[]) as mask, lateral (
                select from (select unnest(chunk_ids) as id from %3$s where term = t.term) as p
                where hashint8(id) & mask = 0 and %5$s
                    and (select true from (select p.id) as posted, lateral %6$s as k)
                offset 0) as holder
            offset 0
        ) end
        offset 0
    $sql$, _source_object(c, 'seen_terms'), format(asked, c.terms), c.postings, listed, is_listed,
        seen, format(setting, 'witnesses', 'bigint[]'), c.parents, c.chunks, few_chunks, size);

    -- Each of three ways is tried only if those before it name too few: a plain search's sum, then
    -- all the postings within its budget, and then the rest.
    ranking := format($sql$
        with list as materialized (%1$s), summed as materialized (%2$s), within as materialized (
            select id from (select unnest(chunk_ids) as id, weight from list where ahead < $3) as p
            where %3$s group by id having id not in (table summed) order by sum(weight) desc, id
        ), beyond as materialized (
            select id from (select unnest(chunk_ids) as id, weight from list where ahead >= $3) as p
            where %3$s group by id having id not in (table summed union all table within)
            order by sum(weight) desc, id
        )
        table summed union all table within union all table beyond
    $sql$, _postings_lists(format(asked, c.postings) || ' as asked'), _summed_lists(), is_listed);
    execute format(
        'create or replace view %s with (security_barrier) as
         select posted.id, k.* from (%s offset 0) as posted, lateral %s as k offset 0',
        _source_object(c, 'seen_postings'),
        format(regexp_replace(ranking, '\$(\d)', '(%\1$s)', 'g'), terms,
               format(setting, 'weights', 'float8[]'), format(setting, 'budget', 'float8'),
               format(setting, 'heaviest', 'float8'), 'null'), seen);

    -- The plans of these two take longer to make than to run, so functions keep them.
    foreach name in array '{seen_terms,seen_postings}'::text[] loop
        execute format($sql$
            create or replace function %1$s(most integer) returns setof %1$s language plpgsql stable
            set plan_cache_mode = force_generic_plan as 'begin return query table %1$s limit most; end';
            alter function %1$s owner to %2$s;
            grant execute on function %1$s to public
        $sql$, _source_object(c, name), _owner());
    end loop;
end $$;
