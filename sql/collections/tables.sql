-- Making and dropping a collection's tables.

create or replace function ragsql._create_tables(c ragsql._collections) returns void
language plpgsql set search_path from current as $$
begin
    -- The views join by id, so the checks keep a writer's rows out of other collections.
    -- Text stays in its row, uncompressed (toast_tuple_target), where a search reads it fastest.
    execute format($sql$
        create sequence _ids_%1$s start %2$s maxvalue %3$s;

        create table _paths_%1$s (primary key (location)) inherits (_paths);
        create trigger signed before insert or update of location, flags, inherits
            on _paths_%1$s for each row execute function _sign_path();
        create table _files_%1$s (
            primary key (uri), foreign key (path) references _paths_%1$s on delete cascade
        ) inherits (_files);
        create index on _files_%1$s (status, path);

        create table _documents_%1$s (
            primary key (id), unique (uri, interim),
            check (id / %4$s = %1$s and revision / %4$s = %1$s),
            foreign key (file_uri) references _files_%1$s on delete cascade
        ) inherits (_documents);
        create index on _documents_%1$s (file_uri);
        create index on _documents_%1$s using gin (facets jsonb_path_ops, typed jsonb_path_ops)
            with (fastupdate = off);

        create table _parents_%1$s (
            primary key (id), check (id / %4$s = %1$s),
            foreign key (document_id) references _documents_%1$s on delete cascade
        ) inherits (_parents) with (toast_tuple_target = 8160);
        create index on _parents_%1$s (document_id, position);
        create index on _parents_%1$s using gin (lexemes);

        create table _chunks_%1$s (
            primary key (id), check (id / %4$s = %1$s),
            foreign key (parent_id) references _parents_%1$s on delete cascade
        ) inherits (_chunks) with (toast_tuple_target = 8160);
        create index on _chunks_%1$s (parent_id);
        create trigger added after insert on _chunks_%1$s referencing new table as changed
            execute function _index_added_chunks(%1$s);
        create trigger removed after delete on _chunks_%1$s referencing old table as changed
            execute function _unindex_removed_chunks(%1$s);

        create table _terms_%1$s () inherits (_terms);
        create index on _terms_%1$s (term) include (chunks);
        create table _postings_%1$s () inherits (_postings);
        create index on _postings_%1$s (term);
        create table _totals_%1$s () inherits (_totals);
        create table _jobs_%1$s (primary key (revision), check (revision / %4$s = %1$s))
            inherits (_jobs);
        create table _upkeep_%1$s (primary key (generation)) inherits (_upkeep);
        insert into _upkeep_%1$s (generation, terms_version) values (1, _terms_version());

        -- These have no key, and without this a publication would forbid deleting from them.
        alter table _terms_%1$s replica identity full;
        alter table _postings_%1$s replica identity full;
        alter table _totals_%1$s replica identity full;
    $sql$, c.id, c.id * _ids_per_collection(), (c.id + 1) * _ids_per_collection() - 1,
        _ids_per_collection());
    perform _create_vectors(c, c.generation), _create_data_tables(c);
    perform _make_private(unnest(_tables(c) || c.ids));
end $$;

create or replace function ragsql._longest_name() returns integer
language sql immutable parallel safe
return 100;

create or replace function ragsql._check_name(name text) returns void
language plpgsql immutable set search_path from current as $$
begin
    perform _require(name ~ '^[^[:cntrl:]]+$' and length(name) <= _longest_name(),
                     format('%L cannot name a collection', name),
                     format('Use 1 to %s printable characters.', _longest_name()));
end $$;

create or replace function ragsql.create_collection(
    name text,
    embedder text default null,
    dimensions integer default null,
    language text default null,
    dense_weight float8 default null,
    options jsonb default null
) returns boolean
language plpgsql
set search_path from current set client_min_messages = warning set lock_timeout = '10s' as $$
#variable_conflict use_column
declare
    wants constant boolean := coalesce((options ->> 'weights')::boolean, true);
    c _collections;
begin
    embedder := _embedder_named(embedder);
    perform _require_owner('create collections');
    dimensions := coalesce(
        dimensions, (select e.dimensions from _embedders as e where e.name = embedder));
    language := lower(coalesce(language, 'english'));
    perform
        _check_options(options, '{weights}'),
        _check_name(name),
        _require(dimensions between 1 and 16000, 'the size of the vectors is missing or too large',
                 'Pass the embedder''s dimensions, from 1 to 16000.'),
        _require(coalesce(dense_weight, 0) between 0 and 1, 'dense_weight is out of range',
                 'Pass a number from 0 (only keywords) to 1 (only meaning).'),
        _require(bool_or(language = spelling), format('unknown language "%s"', language),
                 'Use one of: ' || string_agg(spelling, ', ' order by spelling))
    from (select oid::regconfig::text as spelling from pg_ts_config) as configurations;

    insert into _collections (name, language, dense_weight, embedder, dimensions, wants_weights)
    values (name, language, dense_weight, embedder, dimensions, wants)
    on conflict (name) do nothing
    returning * into c;
    if not found then
        return false;
    end if;
    perform _copy_embedder(embedder), _create_tables(c), _index_vectors(c.vectors, c.dimensions);
    return true;
end $$;
comment on function ragsql.create_collection is
'Makes an empty collection. Returns false, and changes nothing, if the name is taken.';

create or replace function ragsql.drop_collection(name text) returns void
language plpgsql set search_path from current set client_min_messages = warning
set lock_timeout = '10s' as $$
declare
    c constant _collections := _collection(name);
begin
    perform _require_owner('drop collections');
    perform _drop_source_objects(c) where c.follows is not null;
    delete from _collections as latest where id = c.id and latest.name = c.name;
    perform _refuse_renamed(c.name) where not found;
    execute format('drop table if exists %s; drop sequence %s',
                   array_to_string(_tables(c) || c.next_vectors, ', '), c.ids);
    perform _drop_old_vectors(c);
end $$;
comment on function ragsql.drop_collection is 'Drops a collection with all its documents.';
