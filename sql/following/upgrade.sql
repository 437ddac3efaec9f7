-- What a migration does for followed collections, once the functions are in place.

-- Format 2 had a view of each table in the schema ragsql_sources. It names the columns by number,
-- in this order: the key, the title, the metadata, the content, and the key again.
create or replace function ragsql._adopt_source(c ragsql._collections) returns ragsql._collections
language plpgsql set search_path from current as $$
declare
    labels constant text[] := _labels_of(c.follows - '{content, metadata}'::text[])
        || _labels_of(c.follows - '{content, title}'::text[])
        || _labels_of(c.follows - '{title, metadata}'::text[]);
    source regclass;
    numbers smallint[];
begin
    select (select refobjid from pg_depend
            where (classid, objid) = (r.tableoid, r.oid) and refobjsubid > 0 limit 1),
           array(select (regexp_matches(ev_action::text, ':varattno (\d+)', 'g'))[1])
    into source, numbers
    from pg_rewrite as r where ev_class = to_regclass('ragsql_sources.rows_' || c.id);
    numbers := numbers[(cardinality(numbers) - cardinality(labels)) / 2 + 1:];
    c.binding := jsonb_build_object('former', '[]'::jsonb, 'columns', (
        select jsonb_object_agg(label, jsonb_build_object(
            'given', coalesce(attname, label), 'name', label, 'number', numbers[place]))
        from unnest(labels) with ordinality as given(label, place)
        left join pg_attribute on attrelid = source and attnum = numbers[place]
    ), 'oids', case when source is not null then _oids(c, source) end);
    -- A drop of a column took the view, and left the triggers to fail.
    source := coalesce(source, (
        select tgrelid from pg_trigger
        where tgfoid = to_regproc('ragsql_sources.note_' || c.id) and tgparentid = 0 limit 1));
    return case when source is null then _bind(c) else _attach(c, source) end;
end $$;

-- Its documents and changes had no fingerprints. A worker may have added a title and metadata from
-- the text, or left out its front matter: such a document is cut again. Only the last change of a
-- uri counted. Blocks of HTML were stored with their tags, so the next sweep must find that they
-- differ.
create or replace function ragsql._adopt_documents(c ragsql._collections) returns void
language plpgsql set search_path from current as $$
begin
    execute format($sql$
        with own as materialized (
            select id, columns,
                   case when put_digest = _put_digest(content, title, columns) then title end as title,
                   case when metadata ? 'modified' then updated_at
                        else (facets ->> 'modified')::timestamptz end as modified
            from %1$s, lateral (select coalesce(jsonb_object_agg(key, value), '{}')
                                from jsonb_each(metadata) where $1 ? key) as followed(columns)
            where put_digest <> _put_digest(content, title, metadata)
                or digest is not null and content ~ '^[\s\uFEFF]*(---|\+\+\+)'
        ), mended as (
            update %1$s as d
            set title = own.title, metadata = columns, digest = null, (facets, typed) = (
                select new, _typed_facets(new)
                from _facets(uri, null, own.title, columns, modified) as new)
            from own where d.id = own.id returning revision, d.id
        )
        insert into %3$s (revision, document_id) table mended on conflict do nothing;
        update %1$s
        set fingerprint = _fingerprint(uri, title, metadata, content, octet_length(content) + 2)
        where true;
        delete from %2$s as k where exists (select from %2$s where uri = k.uri and id > k.id);
        delete from %2$s as k using %1$s as d  -- Its trigger has applied it.
        where d.uri = k.uri and d.put_digest = _put_digest(
            _row_content(k.title, k.content), k.title, k.metadata);
        update %2$s as k set
            replaces = coalesce((select fingerprint from %1$s where uri = k.uri), 0),
            fingerprint = case when content is not null
                then _fingerprint(uri, title, metadata, content, octet_length(content) + 2) end
        where true;
        update %1$s set put_digest = '' where put_digest is not null and _may_have_html(content)
    $sql$, c.documents, c.changes, c.jobs) using c.follows -> 'metadata';
end $$;

create or replace function ragsql._renew_following() returns void
language plpgsql set search_path from current set client_min_messages = warning as $$
declare
    c _collections;
begin
    for c in select * from _collections where follows is not null order by id loop
        if c.binding is null then
            perform _adopt_documents(c);
            c := _adopt_source(c);
            perform _prepare_to_follow(c);
        else
            c := _bind(c);
            perform _guard_collection(c), _create_index_views(c);
        end if;
    end loop;
    drop schema if exists ragsql_sources cascade;
    drop function if exists _steady_json;  -- That schema's views rested on it.
end $$;
