-- A BERT encoder on pgvector's arithmetic. A text is an array with a vector for each token, and a
-- matrix has a vector for each output, whose last element is that output's bias.

create or replace function ragsql._matrix(model integer, matrix text) returns setof halfvec
language sql stable parallel safe
begin atomic
    select unnest(parts.vectors) from (
        select vectors from ragsql._model_matrices
        where model_id = model and name = matrix
        order by part
    ) as parts;
end;

-- Each vector with a 1 at its end, to meet the bias.
create or replace function ragsql._inputs(xs vector[]) returns halfvec[]
language plpgsql immutable parallel safe set search_path from current as $$
begin
    return array(select unnest(xs)::halfvec || '[1]'::halfvec);
end $$;

-- A matrix times each of the vectors. One pass over its weights serves eight of them. Each step
-- needs the one before, which fixes the order, and the limit drops what the last eight lack.
create or replace function ragsql._products(model integer, matrix text, xs halfvec[])
returns setof float8[]
language plpgsql stable parallel safe set search_path from current as $$
begin
    return query
        select y
        from generate_series(1, cardinality(xs), 8) as i,
        lateral (
            select xs[i], xs[i + 1], xs[i + 2], xs[i + 3], xs[i + 4], xs[i + 5], xs[i + 6], xs[i + 7]
            offset 0) as inputs(a, b, c, d, e, f, g, h),
        lateral (
            select array_agg(inner_product(w, a)), array_agg(inner_product(w, b)),
                   array_agg(inner_product(w, c)), array_agg(inner_product(w, d)),
                   array_agg(inner_product(w, e)), array_agg(inner_product(w, f)),
                   array_agg(inner_product(w, g)), array_agg(inner_product(w, h))
            from _matrix(model, matrix) as w) as o(a, b, c, d, e, f, g, h),
        lateral (values (o.a), (o.b), (o.c), (o.d), (o.e), (o.f), (o.g), (o.h)) as outputs(y)
        limit cardinality(xs);
end $$;

create or replace function ragsql._linear(model integer, matrix text, xs halfvec[]) returns vector[]
language plpgsql stable parallel safe set search_path from current as $$
begin
    return array(select y::vector from _products(model, matrix, xs) as y);
end $$;

-- A linear layer and GELU, as the next layer's inputs. The weights come divided by the root of 2,
-- which saves a product here, and the next layer's make up for it. erf() would report an underflow
-- far from zero.
create or replace function ragsql._linear_gelu(model integer, matrix text, xs halfvec[])
returns halfvec[]
language plpgsql stable parallel safe set search_path from current as $$
begin
    return array(
        select array(select case when h < -4 then 0 else h * (1 + erf(h)) end
                     from (select unnest(y) as h) as outputs)::halfvec || '[1]'::halfvec
        from _products(model, matrix, xs) as y);
end $$;

-- LayerNorm of xs + ys. The scale comes multiplied by the root of the vectors' size.
create or replace function ragsql._add_and_norm(
    model integer, matrix text, xs vector[], ys vector[]
) returns vector[]
language plpgsql stable parallel safe set search_path from current as $$
declare
    norm constant halfvec[] := array(select * from _matrix(model, matrix));
    scale constant vector := norm[1];
    shift constant vector := norm[2];
    size constant integer := vector_dims(scale);
    ones constant vector := array_fill(1, array[size]);
begin
    return array(
        select l2_normalize(z - array_fill(inner_product(z, ones) / size, array[size])::vector)
               * scale + shift
        from (select x + y as z from unnest(xs, ys) as u(x, y) offset 0) as sums);
end $$;

-- Self-attention. The queries come scaled. The values are worked out transposed, a vector over the
-- tokens for each output, so that weighing them is one more inner product.
-- exp() would report an underflow, hence the floor.
create or replace function ragsql._attend(m ragsql._models, layer integer, xs halfvec[])
returns vector[]
language plpgsql stable parallel safe set search_path from current as $$
declare
    queries constant vector[] := _linear(m.id, layer || '.query', xs);
    keys constant vector[] := _linear(m.id, layer || '.key', xs);
    transposed constant vector[] := array(
        select array(select inner_product(w, unnest(xs)))::vector
        from _matrix(m.id, layer || '.value') as w);
    size constant integer := cardinality(transposed) / (m.config ->> 'heads')::integer;
    ones constant vector := array_fill(1, array[cardinality(xs)]);
begin
    return array(
        with head as materialized (
            select start, array(select subvector(unnest(keys), start, size)) as head_keys,
                   transposed[start:start + size - 1] as head_values
            from generate_series(1, cardinality(transposed), size) as start
        )
        select array(
            select inner_product(unnest(head_values), powers) / total
            from (select *, subvector(query, start, size) as q from head offset 0) as h,
            lateral (select array_agg(score) as scores, max(score) as top
                     from (select inner_product(unnest(head_keys), q) as score) as s) as scored,
            lateral (select array(select exp(greatest(unnest(scores) - top, -60)))::vector as powers
                     offset 0) as raised,
            lateral (select inner_product(powers, ones) as total offset 0) as summed)::vector
        from unnest(queries) as query);
end $$;

create or replace function ragsql._encode(m ragsql._models, content text) returns vector
language plpgsql stable parallel safe set search_path from current set jit = off
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off as $$
declare
    pieces constant text[] := _tokenize(m, content);
    xs vector[];
    ys vector[];
begin
    xs := _add_and_norm(
        m.id, 'embeddings.norm',
        array(select (select embedding::vector from _model_pieces
                      where model_id = m.id and piece = p)
              from unnest(pieces) as p),
        array(select w::vector from _matrix(m.id, 'positions') as w limit cardinality(pieces)));
    for layer in 0..(m.config ->> 'layers')::integer - 1 loop
        ys := _linear(m.id, layer || '.attended', _inputs(_attend(m, layer, _inputs(xs))));
        xs := _add_and_norm(m.id, layer || '.attended.norm', xs, ys);
        ys := _linear(m.id, layer || '.output', _linear_gelu(m.id, layer || '.expand', _inputs(xs)));
        xs := _add_and_norm(m.id, layer || '.output.norm', xs, ys);
    end loop;
    return l2_normalize(case m.config ->> 'pooling'
        when 'cls' then xs[1]
        when 'mean' then (select sum(x) from unnest(xs) as x)
        when 'max' then array(
            select max(value) from unnest(xs) as x, unnest(x::real[]) with ordinality as v(value, i)
            group by i order by i)::vector
    end);
end $$;
