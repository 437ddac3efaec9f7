-- Making a collection follow a table, and ending that.

create or replace function ragsql._delete_dependants() returns trigger
language plpgsql set search_path from current set enable_seqscan = off set jit = off as $$
begin
    execute format('delete from %s where %I = any(array(select id from changed))',
                   tg_argv[0], tg_argv[1]);
    return null;
end $$;

-- Gives a collection what it needs beside its changes, and its policies. Checking a foreign key is
-- a read, which makes serializable writers conflict, so triggers take over the cascades.
create or replace function ragsql._prepare_to_follow(c ragsql._collections) returns void
language plpgsql set search_path from current as $$
declare
    added text;
begin
    execute format($sql$
        create index on _changes_%1$s (id) where uri is null;
        create index on _chunks_%1$s (document_id) include (id);  -- To list a few rows' chunks.
        alter table _changes_%1$s  -- Shrinking it would lock it.
            set (vacuum_truncate = off, toast.vacuum_truncate = off),
            alter content set storage external;
        create sequence _missed_%1$s;
        create table _bookmark_%1$s () inherits (_bookmarks);
        alter table _bookmark_%1$s replica identity full;

        alter table _parents_%1$s drop constraint _parents_%1$s_document_id_fkey,
            add check (document_id / %2$s = %1$s);
        alter table _chunks_%1$s drop constraint _chunks_%1$s_parent_id_fkey,
            add check (parent_id / %2$s = %1$s);
        create trigger cascades after delete on _documents_%1$s referencing old table as changed
            execute function _delete_dependants(%3$L, 'document_id');
        create trigger cascades after delete on _parents_%1$s referencing old table as changed
            execute function _delete_dependants(%4$L, 'parent_id');
    $sql$, c.id, _ids_per_collection(), c.parents, c.chunks);
    perform _guard_collection(c), _create_index_views(c);
    foreach added in array _source_relations(c) || c.changes || _source_object(c, 'bookmark') loop
        perform _make_private(added);
        perform _copy_grants(c.jobs, added, only_reading => added = any(_source_relations(c)));
    end loop;
end $$;

-- Puts the triggers on a table, and binds the collection to it. The token is the same in a whole
-- copy of the database, and in no other.
create or replace function ragsql._attach(c ragsql._collections, source regclass)
returns ragsql._collections
language plpgsql set search_path from current as $$
begin
    c.binding := c.binding || jsonb_build_object('table', _qualified(source), 'token', md5(
        concat(extract(epoch from c.created_at), ' ', c.name, ' ', _qualified(source))));
    perform _create_trigger_function(c, _trigger_body(c, null));
    perform _create_triggers(c, source, '', c.binding ->> 'token');
    perform _create_triggers(c, relation, 'watch_', _watch_token(c, name))
    from _read_tables(c.follows) where is_watched;
    return _bind(c);
end $$;

create or replace function ragsql._follow(
    source regclass, collection text, content text[], title text, metadata text[], options jsonb,
    path text
) returns void
language plpgsql
set search_path from current set client_min_messages = warning set lock_timeout = '5s' as $$
declare
    layout jsonb;
    watched regclass[];
    c _collections;
    is_first boolean;
    is_empty boolean;
    was_computed boolean;
    has_other_triggers boolean;
begin
    perform _require_owner('follow tables');
    layout := _layout(source, content, title, metadata, options, path);
    watched := array(select relation from _read_tables(layout) where is_watched);
    perform create_collection(collection);
    c := _collection(collection);
    perform _require(coalesce(_source(c) = source, true) or _namesake(c) = source,
                     format('collection "%s" follows %s', collection, _source(c)),
                     'Follow this table into another collection.');

    is_first := c.follows is null;
    was_computed := _is_computed(c) is true;
    has_other_triggers := exists (
        select from pg_trigger
        where tgfoid = to_regproc(_source_object(c, 'note')) and tgparentid = 0 and case
            when _has_token(c, tgargs) then tgrelid <> source
            when tgname ~ '^ragsql_\d+_watch_' then tgrelid <> all(watched) end);
    -- The tables first, as their writers do. Each write is then over, or will meet the triggers.
    perform _lock_tables(source || watched || case when has_other_triggers then array(
        select t from unnest(_triggered_tables(c)) as t where has_table_privilege(t, 'update')) end,
        case when has_other_triggers then 'access exclusive' else 'share row exclusive' end);
    if is_first then
        execute format('lock table %s', c.documents);
        perform _require(not _has_documents(c),
                         format('collection "%s" has documents of its own', c.name),
                         'Follow the table into a new collection.');
        execute format($sql$
            create table %1$s (primary key (id)) inherits (_changes);
            create index on %1$s using hash (uri);
        $sql$, c.changes);
    end if;

    -- The documents of the old layout stay until the sweep has replaced them. Those that
    -- ragsql._showing_layouts allows show meanwhile.
    c.binding := jsonb_build_object(
        'former', array(
            select distinct older
            from jsonb_array_elements(c.follows || coalesce(c.binding -> 'former', '[]')) as older
            where older <> layout),
        'columns', coalesce(coalesce(_binding(c, c.binding -> 'former'), c.binding) -> 'columns', '{}')
            || (select coalesce(jsonb_object_agg(name,
                    jsonb_build_object('given', name, 'name', name)), '{}')
                from unnest(_labels_of(layout)) as name)
    );
    c.follows := layout;
    -- A fingerprint may not tell a column from one as long that takes its place, but a digest does.
    if was_computed or layout ? 'compiled' or exists (
        select from jsonb_array_elements(c.binding -> 'former') as older,
                    _shown_by(c, older - 'metadata') as earlier,
                    _shown_by(c, layout - 'metadata') as present
        where not (earlier <@ present or present <@ earlier)
    ) then
        c.binding['is_computed'] := 'true';
    end if;
    perform _drop_triggers(c) where has_other_triggers;
    c := _attach(c, source);
    perform _require(f.fault is null, format('%s can''t be followed: %s', f.source, f.fault),
                     'Mend the options.')
    from _source_facts(c) as f;
    if is_first then
        perform _prepare_to_follow(c);
    elsif _is_computed(c) and not was_computed then
        perform _guard_collection(c), _create_index_views(c);
        execute format($sql$
            update %s set put_digest = _put_digest(content, title, metadata) where interim <> 0
        $sql$, c.documents);
    end if;

    -- A role that can't see the rows can still tell that there are none.
    execute format('select not exists (select from %s)', c.documents) into is_empty;
    is_empty := is_empty and not exists (
        select from pg_class as r
        where (r.oid = source or r.oid in (select relid from pg_partition_tree(source)))
            and pg_relation_size(r.oid) > 0);
    execute format($sql$
        delete from %s where true;
        update %s
        set backfill = case when not $1 then 'reading' end, swept_stamp = case when $1 then $2 end
        where true
    $sql$, _source_object(c, 'bookmark'), c.upkeep)
    using is_empty, _source_stamp(c);
    perform _note_reading(c) where is_empty or is_first;
    perform _wake_workers(c.id);
end $$;

-- It keeps its caller's search_path, by which the options' SQL is read.
create or replace function ragsql.follow_table(
    source regclass,
    collection text,
    content text[],
    title text default null,
    metadata text[] default null,
    options jsonb default null
) returns void
language sql
return ragsql._follow(
    source, collection, content, title, metadata, options, current_setting('search_path')
);
comment on function ragsql.follow_table is
'Keeps a collection in step with a table, whose rights and policies then decide who finds what.';

create or replace function ragsql.unfollow_table(collection text) returns void
language plpgsql
set search_path from current set client_min_messages = warning set lock_timeout = '5s' as $$
declare
    c _collections := _collection(collection);
begin
    perform
        _require_owner('unfollow tables'),
        _require(c.follows is not null, format('collection "%s" follows no table', collection),
                 'Name one that does.');
    c.binding := coalesce(_binding(c, c.binding -> 'former'), c.binding);  -- While it has a table.
    perform _drop_triggers(c);
    execute format('update %s set backfill = null where true', c.upkeep);
    perform _bind(c);
end $$;
comment on function ragsql.unfollow_table is
'Frees a collection''s table. Its documents stay, hidden, until it is followed again or dropped.';
