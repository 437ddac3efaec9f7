-- Moving a collection to another embedder. The next generation of vectors is built in a table
-- beside the present one, which serves searches until the switch.

-- Makes the table that a new embedder fills, unless an interrupted run has left it.
-- With no embedder, it only drops that table.
create or replace function ragsql._start_reembedding(
    c ragsql._collections, embedder text, dimensions integer
) returns void
language plpgsql set search_path from current set client_min_messages = warning set lock_timeout = 0
as $$
begin
    perform _require_owner('change a collection''s embedder');
    select * into c from _collections where id = c.id for update;
    set local lock_timeout = '2s';  -- New readers of the views would queue behind the drop.
    if (c.next_embedder, c.next_dimensions) is distinct from (embedder, dimensions) then
        execute format('drop table if exists %s', c.next_vectors);
        perform _create_vectors(c, c.generation + 1) where embedder is not null;
        update _collections
        set next_embedder = _start_reembedding.embedder,
            next_dimensions = _start_reembedding.dimensions
        where id = c.id;
    end if;
end $$;

-- Two runs take turns, and one that has been overtaken stops.
create or replace function ragsql._claim_reembedding(
    c ragsql._collections, embedder text, generation integer
) returns void
language plpgsql set search_path from current as $$
begin
    perform from _collections as latest
    where latest.id = c.id and latest.next_embedder = _claim_reembedding.embedder
        and latest.generation = _claim_reembedding.generation
    for update;
    if not found then
        raise exception 'another run has changed this collection''s embedder'
            using errcode = 'object_in_use', hint = 'Let that one finish.';
    end if;
end $$;

-- The chunks that lack their next vector. A provisional chunk has no vector to replace, since a
-- worker will cut it anew.
create or replace function ragsql._unembedded_ids(
    c ragsql._collections, after bigint default 0, size integer default null
) returns setof bigint
language plpgsql stable as $$
begin
    return query execute format($sql$
        select chunk_id from %s as v
        where chunk_id > $1 and not exists (select from %s as n where n.chunk_id = v.chunk_id)
        order by chunk_id limit $2
    $sql$, c.vectors, c.next_vectors) using after, size;
end $$;

create or replace function ragsql._unembedded_chunks(
    c ragsql._collections, after bigint, size integer
) returns table (id bigint, parent_id bigint, prefix text, content text)
language plpgsql stable set search_path from current as $$
begin
    return query execute format($sql$
        select k.id, k.parent_id, p.prefix, _chunk_text(p.content, k.start, k.size, k.own_text)
        from %s as k join %s as p on p.id = k.parent_id
        where k.id = any($1)
        order by k.id
    $sql$, c.chunks, c.parents) using array(select _unembedded_ids(c, after, size));
end $$;

create or replace function ragsql._add_next_vectors(
    c ragsql._collections, chunk_ids bigint[], parent_ids bigint[], digests bytea[],
    embeddings halfvec[]
) returns void
language plpgsql as $$
begin
    execute format($sql$
        insert into %s (chunk_id, parent_id, digest, embedding) select * from unnest($1, $2, $3, $4)
    $sql$, c.next_vectors) using chunk_ids, parent_ids, digests, embeddings;
end $$;

create or replace function ragsql._index_next_vectors(c ragsql._collections) returns void
language sql
return ragsql._index_vectors(c.next_vectors, c.next_dimensions);

-- Writers wait until the transaction ends, and readers don't. New writers also queue behind the
-- request, so it soon gives way to a transaction that stays open.
create or replace function ragsql._hold_writers(c ragsql._collections) returns void
language plpgsql set lock_timeout = '500ms' as $$
begin
    execute format('lock table %s in share mode', c.documents);
end $$;

-- The caller holds the writers and has given every chunk its new vector. Returns the transaction.
create or replace function ragsql._switch_embedder(c ragsql._collections) returns text
language plpgsql set search_path from current as $$
begin
    execute format('delete from %s where not exists (select from %s where id = chunk_id)',
                   c.next_vectors, c.chunks);
    perform _copy_grants(c.vectors, c.next_vectors);
    execute format('update %s set generation = generation + 1', c.upkeep);
    update _collections
    set embedder = next_embedder, dimensions = next_dimensions, generation = generation + 1,
        next_embedder = null, next_dimensions = null
    where id = c.id;
    perform _copy_embedder(c.next_embedder);
    return pg_current_xact_id()::xid;
end $$;

-- Whether a statement that began before that transaction ended may still be running.
create or replace function ragsql._has_readers_before(switch xid) returns boolean
language sql
return exists (
    select from pg_stat_activity
    where
        datname = current_database()
        and pid <> pg_backend_pid()
        and age(backend_xmin) >= age(switch)
);
