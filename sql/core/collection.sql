-- A collection's row. Nearly every private function takes it, as `c`, and finds in it the
-- collection's settings and the names of its tables.

-- "offset 0" keeps a caller's conditions out of the scan, where EXPLAIN ANALYZE would count the
-- hidden rows that pass them.
create or replace view ragsql._readable_collections with (security_barrier) as
select c.*
from ragsql._collections as c
where has_table_privilege(to_regclass(c.documents), 'select')
offset 0;

-- The tables that a grant covers, and that go with the collection.
create or replace function ragsql._tables(c ragsql._collections) returns text[]
language sql immutable parallel safe
return array[
    c.documents, c.parents, c.chunks, c.vectors, c.terms, c.postings, c.totals, c.jobs, c.upkeep,
    c.paths, c.files, c.data_tables, c.data_rows
] || case when c.follows is not null then array[c.changes, 'ragsql._bookmark_' || c.id::text] end;

-- A collection's ids start at its own id times this, so they are unique in the database.
create or replace function ragsql._ids_per_collection() returns bigint
language sql immutable parallel safe
return 10000000000;

-- A chunk's text lies in its parent's. It has its own if it repeats a table's header.
create or replace function ragsql._chunk_text(
    parent_text text, start integer, size integer, own_text text
) returns text
language sql immutable parallel safe
return coalesce(own_text, substr(parent_text, start, size));

create or replace function ragsql._default_embedder() returns text
language sql immutable parallel safe
return 'sentence-transformers/all-MiniLM-L6-v2';

create or replace function ragsql._multilingual_embedder() returns text
language sql immutable parallel safe
return 'ibm-granite/granite-embedding-107m-multilingual';

-- The name that a collection stores, for the one that its maker gave.
create or replace function ragsql._embedder_named(given text) returns text
language sql immutable parallel safe
return case
    when given is null then ragsql._default_embedder()
    when given = 'multilingual' then ragsql._multilingual_embedder()
    else given
end;

create or replace function ragsql._dense_weight(c ragsql._collections) returns float8
language sql immutable parallel safe
return coalesce(c.dense_weight, c.default_dense_weight);

create or replace function ragsql._is_read_committed() returns boolean
language sql stable parallel safe
return current_setting('transaction_isolation') in ('read committed', 'read uncommitted');

-- A transaction with one snapshot can go on seeing a generation whose table has been dropped.
create or replace function ragsql._live_generation(c ragsql._collections) returns integer
language plpgsql stable as $$
begin
    -- Asking for the size, unlike the name alone, brings this session's catalog up to date.
    if not ragsql._is_read_committed() and pg_relation_size(to_regclass(c.vectors)) is null then
        raise exception 'collection "%" has changed its embedder since this transaction began',
            c.name using errcode = 'serialization_failure', hint = 'Run the transaction again.';
    end if;
    return c.generation;
end $$;

-- A swap of collections holds this advisory lock while it commits.
create or replace function ragsql._swap_lock() returns bigint
language sql immutable parallel safe
return hashtextextended('ragsql swap', 0);

-- A session can see a swap's new name while it has the old grants cached. This waits for a swap
-- that is committing, and then opens a catalog that is in no other use, which renews the cache.
create or replace function ragsql._catch_up() returns void
language plpgsql stable set search_path from current as $$
begin
    perform pg_advisory_xact_lock_shared(_swap_lock()), pg_relation_size('pg_transform');
    raise no_data_found;  -- Only an error gives the lock back before the transaction ends.
exception when no_data_found then
    null;
end $$;

-- The collection of this name. One that the role may not read looks like one that is not there.
create or replace function ragsql._collection(collection text) returns ragsql._collections
language plpgsql stable set search_path from current as $$
declare
    c _collections;
begin
    if _is_owner() then  -- Nothing is hidden from it, so it may use the index.
        select * into c from _collections where name = collection;
    else
        select * into c from _readable_collections where name = collection;
        if not found then
            perform _catch_up();
            select * into c from _readable_collections where name = collection;
        end if;
    end if;
    if not found then
        raise exception 'collection "%" does not exist, or role "%" may not read it',
            collection, current_user
            using errcode = 'undefined_object',
                  hint = concat('Create it with: ragsql ingest PATH --collection ',
                                _shell_word(collection), (
                      select ', or use one of: ' || string_agg(name, ', ')
                      from (select name from _readable_collections order by 1 limit 10) as known),
                      '. If it exists, its owner can run: ragsql grant ROLE --read -c NAME');
    end if;
    c.generation := _live_generation(c);
    return c;
end $$;

create or replace function ragsql._refuse_renamed(collection text) returns void
language plpgsql as $$
begin
    raise exception 'collection "%" was replaced, renamed or deleted meanwhile', collection
        using errcode = 'RG002', hint = 'To work on the one that has the name now, run this again.';
end $$;

-- The collection that had this name when some longer work began, which must not go on in another.
create or replace function ragsql._same_collection(collection text, number integer)
returns ragsql._collections
language plpgsql stable set search_path from current as $$
declare
    c constant _collections := _collection(collection);
begin
    perform _refuse_renamed(collection) where c.id <> number;
    return c;
end $$;

create or replace function ragsql._writable(collection text) returns ragsql._collections
language plpgsql stable set search_path from current as $$
declare
    c constant _collections := _collection(collection);
begin
    if not has_table_privilege(c.documents, 'insert') then
        raise exception 'role "%" may not change collection "%"', current_user, collection
            using errcode = 'insufficient_privilege',
                  hint = format('Its owner can run: ragsql grant %s -c %s --write',
                                _shell_word(current_user), _shell_word(collection));
    end if;
    return c;
end $$;

-- A collection to write to. The lock waits out a change of embedder, or a swap of collections.
create or replace function ragsql._writing(collection text) returns ragsql._collections
language plpgsql set search_path from current as $$
declare
    c constant _collections := _writable(collection);
    latest _collections;
begin
    execute format('lock table %s in row exclusive mode', c.documents);
    if _is_read_committed() then
        latest := _collection(collection);
        return case latest.id when c.id then latest else _writing(collection) end;
    end if;
    -- An older snapshot can't see a change, but this gives a serialization failure after one.
    execute format('select from %s for key share', c.upkeep);
    return c;
end $$;

-- The same for a caller that has read the collection, and must not write to one that replaced it.
create or replace function ragsql._still_writing(c ragsql._collections) returns ragsql._collections
language plpgsql set search_path from current as $$
declare
    latest constant _collections := _writing(c.name);
begin
    perform _refuse_renamed(c.name) where latest.id <> c.id;
    return latest;
end $$;
