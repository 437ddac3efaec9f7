-- Which chunks a search may return: its scope.

-- Up to `most` parents that pass. It starts from the side that has an index to use, and "offset 0"
-- pins that order, which stale statistics could otherwise upset.
create or replace function ragsql._passing_parents(
    c ragsql._collections, w ragsql._conditions, most integer
) returns bigint[]
language plpgsql stable set search_path from current as $$
declare
    documents_first constant text := format($sql$
        select p.id
        from %s as d, lateral (select id from %s as p where document_id = d.id and %s offset 0) as p
        where ($2 is null or d.uri = any((select $2)::text[])) and %s
    $sql$, c.documents, c.parents, w.on_parent, w.on_document);
    parents_first constant text := format($sql$
        select p.id
        from %s as p, lateral (select from %s as d where d.id = p.document_id and %s offset 0) as d
        where %s
    $sql$, c.parents, c.documents, w.on_document, w.on_parent);
    ids bigint[];
begin
    execute format('select array(%s limit $1)', case
        when w.has_phrases and w.uris is null then parents_first else documents_first
    end) into ids using most, w.uris;
    return ids;
end $$;

-- Here and in ragsql._nearest, a subquery hides a long array, which the planner would pore over.
create or replace function ragsql._chunks_of(c ragsql._collections, parent_ids bigint[])
returns bigint[]
language plpgsql stable set enable_seqscan = off as $$
declare
    ids bigint[];
begin
    execute format('select array(select id from %s where parent_id = any((select $1)::bigint[]))',
                   c.chunks) into ids using parent_ids;
    return ids;
end $$;

-- The uris of the rows that a followed table shows the role, or null if there are more than `most`.
create or replace function ragsql._few_visible_uris(c ragsql._collections, most integer)
returns text[]
language plpgsql stable set search_path from current as $$
declare
    uris text[];
begin
    if row_security_active(_source(c)) then
        execute format('select array(select uri from %s limit $1)', _source_object(c, 'rows'))
            into uris using most + 1;
    end if;
    return case when cardinality(uris) <= most then uris end;
end $$;

-- A narrow scope is a list of chunks, which are searched exactly. A broad one is a condition on
-- `parent_id`, which is tested on what the indexes find.
create or replace function ragsql._chunks_in_scope(c ragsql._collections, w ragsql._conditions)
returns ragsql._allowed_chunks
language plpgsql stable set search_path from current as $$
declare
    is_filtered constant boolean := w.on_document <> 'true' or w.on_parent <> 'true';
    visibility text := _visibility(c);
    -- A list costs in step with its length, and an index scan with how rarely a row passes. So the
    -- length at which they cost the same grows as the root of the collection's size.
    always_listed constant integer := 2000;
    listed_per_root constant integer := 16;
    longest_list integer;
    uris text[];
    parent_ids bigint[];
begin
    if visibility = 'false' then
        return ('true'::text, '{}'::bigint[]);
    elsif visibility = 'true' and not is_filtered then
        return ('true'::text, null::bigint[]);
    end if;

    longest_list := greatest(always_listed, listed_per_root * sqrt((_size(c)).chunks));
    if c.follows is not null then
        uris := _few_visible_uris(c, longest_list);
        if row_security_active(c.documents) and not has_table_privilege(c.documents, 'insert') then
            visibility := 'true';  -- The tables' policies test the same.
        end if;
    end if;
    if is_filtered or uris is not null then
        parent_ids := _passing_parents(
            c, (concat_ws(' and ', w.on_document, case when uris is null then visibility end),
                w.on_parent, coalesce(uris, w.uris), w.has_phrases),
            longest_list + 1);
        if cardinality(parent_ids) <= longest_list then
            return ('true'::text, _chunks_of(c, parent_ids));
        end if;
    elsif visibility = 'true' then
        return ('parent_id is not null'::text, null::bigint[]);  -- Many rows may fail the policy.
    end if;
    return (format(
        'exists (select from %s as p join %s as d on d.id = p.document_id
                 where p.id = parent_id and %s and %s and %s offset 0)',
        c.parents, c.documents, w.on_document, w.on_parent, visibility), null::bigint[]);
end $$;
