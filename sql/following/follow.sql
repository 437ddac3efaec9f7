-- Making a collection follow a table, and ending that.

create or replace function ragsql._check_source(source regclass) returns void
language plpgsql stable set search_path from current as $$
declare
    r constant pg_class := (select t from pg_class as t where oid = source);
begin
    perform
        _require(r.relkind in ('r', 'p') and r.relpersistence <> 't',
                 format('%s is not a lasting table', coalesce(source::text, 'null')),
                 'Name a table, not a view or a temporary one.'),
        _require(r.relkind = 'p' or not exists (select from pg_inherits where inhparent = source),
                 format('other tables inherit from %s, so its key need not be unique', source),
                 'Follow each of those tables.');
    -- The triggers run as ragsql's owner, and so would the table's own code that they call.
    if not pg_has_role(r.relowner, 'usage') then
        raise exception 'role "%" does not own %', current_user, source
            using errcode = 'insufficient_privilege',
                  hint = format('As an administrator, run: GRANT %s TO %I',
                                r.relowner::regrole, current_user);
    end if;
end $$;

create or replace function ragsql._check_columns(source regclass, names text[]) returns void
language plpgsql stable set search_path from current as $$
declare
    known constant text[] := array(
        select attname from pg_attribute
        where attrelid = source and attnum > 0 and not attisdropped order by attnum);
    missing constant text :=
        (select name from unnest(names) as name where name <> all(known) limit 1);
begin
    if not exists (select from pg_constraint where conrelid = source and contype = 'p') then
        raise exception '% has no primary key', source
            using errcode = 'invalid_table_definition',
                  hint = format('Give it one: ALTER TABLE %s ADD PRIMARY KEY (…)', source);
    elsif missing is not null then
        raise exception '% has no column "%"', source, missing
            using errcode = 'undefined_column', hint = 'Use one of: ' || array_to_string(known, ', ');
    end if;
end $$;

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
    perform _create_triggers(c, source);
    return _bind(c);
end $$;

create or replace function ragsql.follow_table(
    source regclass,
    collection text,
    content text[],
    title text default null,
    metadata text[] default null,
    options jsonb default null
) returns void
language plpgsql
set search_path from current set client_min_messages = warning set lock_timeout = '5s' as $$
declare
    columns constant jsonb := jsonb_build_object(
        'content', content, 'title', title, 'metadata', coalesce(metadata, '{}'))
        || case when jsonb_typeof(options) = 'object' then jsonb_strip_nulls(options) else '{}' end;
    c _collections;
    is_first boolean;
    is_empty boolean;
    has_other_table boolean;
begin
    perform _require_owner('follow tables'), _check_options(options, '{tenant}');
    perform _check_source(source);
    perform
        _require(cardinality(content) between 1 and 50, 'content names no column, or over 50',
                 'Pass the columns that hold the text, as in ''{subject,body}''.'),
        _require(coalesce(cardinality(metadata), 0) <= 50, 'metadata names over 50 columns',
                 'Pass only those that searches will filter by.'),
        _require(coalesce(jsonb_typeof(columns -> 'tenant'), 'string') = 'string',
                 'tenant is not a column''s name', 'Pass one, as in {"tenant": "org_id"}.');
    perform _check_columns(source, _labels_of(columns));
    perform create_collection(collection);
    c := _collection(collection);
    perform _require(coalesce(_source(c) = source, true) or _namesake(c) = source,
                     format('collection "%s" follows %s', collection, _source(c)),
                     'Follow this table into another collection.');

    -- The table first, as its writers do. Each write is then over, or will meet the triggers.
    execute format('lock table %s in share row exclusive mode', source);
    is_first := c.follows is null;
    has_other_table := exists (
        select from pg_trigger
        where oid = any(array(select _source_triggers(c))) and tgparentid = 0 and tgrelid <> source);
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

    -- The documents of the old layout show, where they are true, until the sweep has replaced them.
    c.binding := jsonb_build_object(
        'former', array(
            select distinct layout
            from jsonb_array_elements(c.follows || coalesce(c.binding -> 'former', '[]')) as layout
            where layout <> columns),
        'columns', coalesce(coalesce(_binding(c, c.binding -> 'former'), c.binding) -> 'columns', '{}')
            || (select jsonb_object_agg(name, jsonb_build_object('given', name, 'name', name))
                from unnest(_labels_of(columns)) as name));
    c.follows := columns;
    if has_other_table then
        execute format('drop function %s cascade', _source_object(c, 'note'));
    end if;
    c := _attach(c, source);
    perform _prepare_to_follow(c) where is_first;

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
    execute format('drop function if exists %s cascade; update %s set backfill = null where true',
                   _source_object(c, 'note'), c.upkeep);
    perform _bind(c);
end $$;
comment on function ragsql.unfollow_table is
'Frees a collection''s table. Its documents stay, hidden, until it is followed again or dropped.';
