-- Carrying a collection to another database. An export is a manifest, and the rows of some tables
-- as COPY gives them. Every statement is made here, from the catalog, and none comes from a file.

-- The tables that travel, in an order that suits their foreign keys, each with the rows to take.
-- The words of deleted text stay behind. A `model` brings its weights.
create or replace function ragsql._export_parts(c ragsql._collections, model integer)
returns table (part text, relation text, condition text, columns text[])
language plpgsql stable set search_path from current as $$
declare
    held constant text := format(
        'term in (select term from %s group by term having sum(chunks) > 0)', c.terms);
    own_model constant text := 'model_id = ' || model;
begin
    return query
        select p.*, array(
            select attname::text collate "default" from pg_attribute
            where attrelid = ('_' || p.part)::regclass and attnum > 0 and not attisdropped
                and attname not in ('parts', 'worked_at')  -- A followed row's, and a worker's here.
            order by attname)
        from (values
            ('paths', c.paths, 'true'), ('files', c.files, 'true'),
            ('documents', c.documents, 'true'), ('parents', c.parents, 'true'),
            ('chunks', c.chunks, 'true'), ('vectors', c.vectors, 'true'),
            ('data_tables', c.data_tables, 'true'), ('data_rows', c.data_rows, 'true'),
            ('terms', c.terms, held), ('postings', c.postings, held), ('totals', c.totals, 'true'),
            ('jobs', c.jobs, 'true'), ('upkeep', c.upkeep, 'true'),
            ('model_letters', 'ragsql._model_letters', own_model),
            ('model_pieces', 'ragsql._model_pieces', own_model),
            ('model_matrices', 'ragsql._model_matrices', own_model)
        ) as p(part, relation, condition)
        where p.condition is not null;
end $$;

create or replace function ragsql._quoted_list(names text[]) returns text
language sql immutable parallel safe
return (select string_agg(quote_ident(name), ', ') from unnest(names) as name);

-- In a transaction with one snapshot, gives the manifest, and the statement that reads each part.
create or replace function ragsql._begin_export(
    c ragsql._collections, with_weights boolean, out manifest jsonb, out statements jsonb
)
language plpgsql set search_path from current as $$
declare
    model constant integer := case when with_weights then c.model_id end;
    next_id bigint;
begin
    perform _require_owner('export collections'), _require(
        c.follows is null, format('collection "%s" belongs to a table', c.name),
        'Run ragsql follow on the table in the other database, or carry the whole database over.');
    execute format('lock table %s in access share mode', array_to_string(_tables(c), ', '));
    execute format('select last_value + is_called::integer from %s', c.ids) into next_id;
    manifest := jsonb_build_object(
        'schema', (select max(version) from _migrations),
        'collection', (
            select jsonb_object_agg(key, value) from jsonb_each(to_jsonb(c))
            where key in ('id', 'name', 'language', 'dense_weight', 'dimensions', 'wants_weights')),
        'next_id', next_id,
        'embedder', (select e from _embedders as e where name = c.embedder),
        'model', (select config from _models where id = model));
    select jsonb_object_agg(part, format(
        'copy (select %s from %s where %s) to stdout (format binary)',
        _quoted_list(columns), relation, condition))
    into statements from _export_parts(c, model);
end $$;

-- The name here of an export's embedder. A database holds a name to one commit, so a model at
-- another commit is called ORG/NAME@COMMIT.
create or replace function ragsql._adopt_embedder(e ragsql._embedders) returns text
language plpgsql set search_path from current as $$
declare
    given constant text := e.name;
begin
    perform _require(e.name <> '' and coalesce(e.revision, 'none') ~ '^\w+$',
                     'the export''s embedder is not valid', 'Export the collection again.');
    if exists (select from _embedders where name = e.name and revision <> e.revision) then
        e.name := split_part(e.name, '@', 1) || '@' || e.revision;
        raise warning 'this database holds % to another commit than the export does', given
            using hint = format('The collection keeps its own, under the name %s', e.name);
    end if;
    insert into _embedders as known values (e.*)
    on conflict (name) do update set revision = excluded.revision
    where known.revision is null and excluded.revision is not null;
    return e.name;
end $$;

-- Makes the collection, which nobody sees until the transaction ends. Gives the id of its weights
-- if those are to come too, and the parts to load.
create or replace function ragsql._begin_import(
    manifest jsonb, name text, out model integer, out parts text[]
)
language plpgsql set search_path from current set lock_timeout = 0 as $$
#variable_conflict use_variable
declare
    here constant integer := (select max(version) from _migrations);
    there constant integer := manifest ->> 'schema';
    c _collections;
begin
    perform _require_owner('import collections'), _require(
        there = here,
        format('the export has version %s of the schema, and this database has %s', there, here),
        case when there > here then 'Upgrade ragsql, and run ragsql migrate on this database.'
             else 'Run ragsql migrate on the database that it came from, and export it again.' end);
    c := jsonb_populate_record(c, manifest -> 'collection');
    lock table only _paths in share update exclusive mode;  -- Imports take turns.
    c.embedder := _adopt_embedder(jsonb_populate_record(null::_embedders, manifest -> 'embedder'));
    if not create_collection(name, c.embedder, c.dimensions, c.language, c.dense_weight,
                             jsonb_build_object('weights', c.wants_weights)) then
        raise exception 'collection "%" exists already', name
            using errcode = 'duplicate_object', hint = format(
                'Import it under another name with -c NEW, and then swap that in: '
                'ragsql collections rename NEW %1$s --replace. Or if an earlier try left it, '
                'and no app uses it, run: ragsql collections delete %1$s', _shell_word(name));
    end if;
    c := _collection(name);
    if manifest -> 'model' <> 'null' then
        model := _add_model(c.embedder, manifest -> 'model', '{}', '{}');
    end if;
    -- The export has what these triggers would make, and the graph is quickest built last.
    execute format($sql$
        alter table %s disable trigger added; alter table %s disable trigger signed;
        drop index %s_hnsw; delete from %s where true
    $sql$, c.chunks, c.paths, c.vectors, c.upkeep);
    parts := array(select part from _export_parts(c, model));
end $$;

-- Ids tell their collection, so the rows stop in a table of their own, to be given others.
create or replace function ragsql._landing(c ragsql._collections) returns text
language sql immutable parallel safe
return 'ragsql._landing_' || c.id::text;

-- Returns the statement that takes in a part's rows.
create or replace function ragsql._begin_part(c ragsql._collections, model integer, part text)
returns text
language plpgsql set search_path from current as $$
declare
    p record;
begin
    perform _require_owner('import collections');
    select * into strict p from _export_parts(c, model) as one where one.part = _begin_part.part;
    execute format('create unlogged table %s as select %s from %s with no data',
                   _landing(c), _quoted_list(p.columns), p.relation);
    return format('copy %s from stdin (format binary)', _landing(c));
end $$;

-- What to add to an export's ids. They keep their order, so ties between hits are broken alike.
create or replace function ragsql._id_shift(c ragsql._collections, manifest jsonb) returns bigint
language sql immutable parallel safe
return (c.id - (manifest #> '{collection,id}')::integer) * ragsql._ids_per_collection();

create or replace function ragsql._end_part(
    c ragsql._collections, model integer, part text, manifest jsonb
) returns void
language plpgsql set search_path from current set jit = off as $$
declare
    p record;
begin
    perform _require_owner('import collections');
    select * into strict p from _export_parts(c, model) as one where one.part = _end_part.part;
    execute format(
        'insert into %s (%s) select %s from %s', p.relation, _quoted_list(p.columns), (
            select string_agg(format(case
                when name in ('id', 'revision', 'document_id', 'parent_id', 'chunk_id', 'table_id')
                    then '%I + $1'
                when name in ('reindexed_to', 'told_to')
                    then 'case %1$I when 0 then 0 else %1$I + $1 end'
                when name = 'chunk_ids' then 'array(select unnest(%I) + $1)'
                when name = 'generation' then '$2'
                when name = 'model_id' then '$3'
                else '%I' end, name), ', ')
            from unnest(p.columns) as name), _landing(c))
    using _id_shift(c, manifest), c.generation, model;
    execute format('truncate %1$s; drop table %1$s', _landing(c));  -- The first frees its room now.
end $$;

-- Returns the tables, for the caller to vacuum.
create or replace function ragsql._end_import(c ragsql._collections, manifest jsonb) returns text[]
language plpgsql set search_path from current as $$
declare
    next_id constant bigint not null := (manifest ->> 'next_id')::bigint + _id_shift(c, manifest);
begin
    perform _require_owner('import collections');
    execute format('alter table %s enable trigger added; alter table %s enable trigger signed',
                   c.chunks, c.paths);
    perform setval(c.ids, next_id, false);
    perform _index_vectors(c.vectors, c.dimensions);
    perform _measure_vocabulary(m) from _models as m where embedder = c.embedder;
    perform _copy_embedder(c.embedder), _wake_workers(c.id);
    return _tables(c);
end $$;
