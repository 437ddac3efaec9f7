-- Moving a collection to another embedder. The next generation of vectors is built in a table
-- beside the present one, which serves searches until the switch.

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
            and exists (select from %s where id = chunk_id)
        order by chunk_id limit $2
    $sql$, c.vectors, c.next_vectors, c.chunks) using after, size;
end $$;

-- Makes the table that a new embedder fills, unless an interrupted run has left it, and says what
-- is to do. With no embedder, it only drops that table.
create or replace function ragsql._start_reembedding(
    c ragsql._collections, embedder text, dimensions integer,
    out generation integer, out chunks bigint
)
language plpgsql set search_path from current set client_min_messages = warning set lock_timeout = 0
as $$
begin
    perform _require_owner('change a collection''s embedder');
    select * into c from _collections where id = c.id for update;
    set local lock_timeout = '2s';  -- New readers of the views would queue behind the drop.
    if (c.next_embedder, c.next_dimensions) is distinct from (embedder, dimensions) then
        execute format('drop table if exists %s cascade', c.next_vectors);
        perform _create_vectors(c, c.generation + 1) where embedder is not null;
        update _collections
        set next_embedder = _start_reembedding.embedder,
            next_dimensions = _start_reembedding.dimensions
        where id = c.id;
    end if;
    set local lock_timeout = 0;
    generation := c.generation;
    select count(*) into chunks from _unembedded_ids(c) where embedder is not null;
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

-- Takes a run's turn, and gives it the next chunks to embed. Once there are none, it builds the
-- graph, which is far quicker than adding to it.
create or replace function ragsql._claim_chunks(
    c ragsql._collections, embedder text, generation integer, after bigint, size integer
) returns table (id bigint, parent_id bigint, prefix text, content text)
language plpgsql set search_path from current as $$
begin
    perform _claim_reembedding(c, embedder, generation);
    return query execute format($sql$
        select k.id, k.parent_id, p.prefix, _chunk_text(p.content, k.start, k.size, k.own_text)
        from %s as k join %s as p on p.id = k.parent_id
        where k.id = any($1)
        order by k.id
    $sql$, c.chunks, c.parents) using array(select _unembedded_ids(c, after, size));
    if not found then
        perform _index_vectors(c.next_vectors, c.next_dimensions);
    end if;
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

-- Writers wait until the transaction ends, and readers don't. New writers also queue behind the
-- request, so it soon gives way to a transaction that stays open.
create or replace function ragsql._hold_writers(c ragsql._collections) returns void
language plpgsql set lock_timeout = '500ms' as $$
begin
    execute format('lock table %s in share mode', c.documents);
end $$;

-- Switches, and returns the transaction that did. If a chunk still lacks its vector, it returns
-- null. It holds the writers either way, so the caller can embed the last ones and call it again.
create or replace function ragsql._switch_embedder(
    c ragsql._collections, embedder text, generation integer
) returns text
language plpgsql set search_path from current as $$
begin
    perform _claim_reembedding(c, embedder, generation);
    perform _hold_writers(c);
    if exists (select from _unembedded_ids(c, size => 1)) then
        return null;
    end if;
    execute format('delete from %s where not exists (select from %s where id = chunk_id)',
                   c.next_vectors, c.chunks);
    perform _copy_grants(c.vectors, c.next_vectors);
    perform _copy_grants(c.vectors || '_nearest', c.next_vectors || '_nearest')
    where c.follows is not null;
    execute format('update %s set generation = generation + 1 where true', c.upkeep);
    update _collections
    set embedder = next_embedder, dimensions = next_dimensions, generation = c.generation + 1,
        next_embedder = null, next_dimensions = null
    where id = c.id;
    perform _copy_embedder(c.next_embedder);
    return pg_current_xact_id()::xid;
end $$;

-- Drops the vectors of earlier embedders, once the searches that began before the `switch` are
-- over, or have had their time.
create or replace function ragsql._end_reembedding(
    c ragsql._collections, switch xid, grace interval
) returns void
language plpgsql set search_path from current as $$
begin
    perform _outwait(switch, grace), _drop_old_vectors(c);
end $$;
