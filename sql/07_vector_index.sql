-- The HNSW index of a collection, and its move to another embedder.

-- HNSW takes up to 4,000 dimensions. Past that, it holds each vector's signs.
create or replace function ragsql._is_quantized(dimensions integer) returns boolean
language sql immutable parallel safe
return dimensions > 4000;

create or replace function ragsql._vector_index(vectors text) returns regclass
language sql stable
return to_regclass(vectors || '_hnsw');

create or replace function ragsql._index_vectors(vectors text, dimensions integer) returns void
language plpgsql set search_path from current
set maintenance_work_mem = '64MB' set max_parallel_maintenance_workers = 4 as $$
declare
    build constant text := format(
        'create index %s_hnsw on %s using hnsw (%s)', split_part(vectors, '.', 2), vectors,
        format(case
            when _is_quantized(dimensions)
                then '(binary_quantize(embedding)::bit(%s)) bit_hamming_ops'
            else '(embedding::halfvec(%s)) halfvec_ip_ops'
        end, dimensions));
    -- The graph is built many times faster when it fits in memory.
    megabytes constant bigint := least(64 + (pg_table_size(vectors) >> 19), 2000);
begin
    execute format('lock table %s in share row exclusive mode', vectors);
    if _vector_index(vectors) is null then
        perform set_config('maintenance_work_mem', megabytes || 'MB', true);
        begin
            execute build;
        exception when disk_full or out_of_memory then
            -- Parallel workers share memory, of which a container has only 64 MB.
            set local max_parallel_maintenance_workers = 0;
            execute build;
        end;
    end if;
end $$;

-- Makes the table that a new embedder fills, unless an interrupted run has left it.
-- With no embedder, it only drops that table.
create or replace function ragsql._start_reembedding(
    collection text, embedder text, dimensions integer
) returns ragsql._collections
language plpgsql set search_path from current set client_min_messages = warning as $$
declare
    c _collections := _collection(collection);
begin
    perform _require_owner('change a collection''s embedder');
    select * into c from _collections where id = c.id for update;
    if (c.next_embedder, c.next_dimensions) is distinct from (embedder, dimensions) then
        execute format('drop table if exists %s', c.next_vectors);
        perform _create_vectors(c, c.generation + 1) where embedder is not null;
        update _collections
        set next_embedder = _start_reembedding.embedder,
            next_dimensions = _start_reembedding.dimensions
        where id = c.id
        returning * into c;
    end if;
    return c;
end $$;

-- The caller has locked the writers out and given every chunk its new vector.
create or replace function ragsql._switch_embedder(collection text) returns void
language plpgsql set search_path from current as $$
declare
    c constant _collections := _collection(collection);
    g record;
begin
    execute format('delete from %s where not exists (select from %s where id = chunk_id)',
                   c.next_vectors, c.chunks);
    for g in select * from _grants(c.vectors) loop
        execute format('grant %s on %s to %s', g.privilege, c.next_vectors, g.grantee);
    end loop;
    update _collections
    set embedder = next_embedder, dimensions = next_dimensions, generation = generation + 1,
        next_embedder = null, next_dimensions = null,
        model_id = (
            select m.id from _models as m where wants_weights and m.embedder = next_embedder)
    where id = c.id;
end $$;

create or replace function ragsql._drop_old_vectors(c ragsql._collections) returns void
language plpgsql set client_min_messages = warning set lock_timeout = '2s' as $$
begin
    for generation in 1..c.generation - 1 loop
        execute format('drop table if exists ragsql._vectors_%s_%s', c.id, generation);
    end loop;
exception when lock_not_available then
    null;  -- A long reader has it. It goes with the next change of embedder.
end $$;
