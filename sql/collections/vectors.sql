-- A collection's table of vectors, and its HNSW index. Each embedder that it has had is a
-- generation, with a table of its own.

create or replace function ragsql._create_vectors(c ragsql._collections, generation integer)
returns void
language plpgsql set search_path from current as $$
declare
    vectors constant text :=
        case generation when c.generation then c.vectors else c.next_vectors end;
begin
    execute format($sql$
        create table %1$s (
            generation integer default %2$s,
            primary key (chunk_id),
            check (chunk_id / %3$s = %4$s)
        ) inherits (_vectors) with (toast_tuple_target = 8160);
        create index on %1$s (parent_id);
        create index on %1$s (digest);
    $sql$, vectors, generation, _ids_per_collection(), c.id);
    perform _make_private(vectors);
    perform _guard_vectors(c, vectors) where c.follows is not null;
end $$;

create or replace function ragsql._drop_old_vectors(c ragsql._collections) returns void
language plpgsql set client_min_messages = warning set lock_timeout = '2s' as $$
begin
    for generation in 1..c.generation - 1 loop
        execute format('drop table if exists ragsql._vectors_%s_%s cascade', c.id, generation);
    end loop;
exception when lock_not_available then
    null;  -- A long reader has it. It goes with the next change of embedder.
end $$;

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
