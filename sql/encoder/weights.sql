-- The weights of the embedders that run in SQL.

-- Begins the storing of an embedder's weights, for which others wait until the transaction ends.
-- Returns their id, or null if they are there already.
create or replace function ragsql._add_model(
    embedder text, config jsonb, first_codes integer[], templates text[], out model integer
)
language plpgsql set search_path from current as $$
begin
    perform _require_owner('load weights');
    insert into _models (embedder, config) values (embedder, config)
    on conflict do nothing returning id into model;
    insert into _model_letters select model, * from unnest(first_codes, templates)
    where model is not null;
end $$;

-- Stores the rows of a `matrix`, or those of some `pieces` of the vocabulary. A whole model may be
-- too large for one statement.
create or replace function ragsql._add_weights(
    model integer, vectors halfvec[],
    matrix text default null, pieces text[] default null, log_probabilities float8[] default null
) returns void
language plpgsql set search_path from current as $$
declare
    -- A matrix is stored in parts that each fit a page, where they are read in place.
    page_bytes constant integer := 8000;  -- Less its header, and a row's.
    padding constant integer := 4;
    size constant integer := greatest(page_bytes / (pg_column_size(vectors[1]) + padding), 1);
begin
    if matrix is null then
        insert into _model_pieces (model_id, piece, log_probability, embedding)
        values (model, unnest(pieces), unnest(log_probabilities), unnest(vectors));
    else
        insert into _model_matrices (model_id, name, part, vectors)
        select model, matrix, (i - 1) / size, array_agg(w order by i)
        from unnest(_add_weights.vectors) with ordinality as given(w, i)
        group by 3 order by 3;
    end if;
end $$;

-- Ends the storing of weights. Returns a query's vector, by which the caller can check them.
create or replace function ragsql._finish_model(model integer, query text) returns real[]
language plpgsql set search_path from current as $$
begin
    perform _measure_vocabulary(m) from _models as m where id = model;
    return (select _encode(m, (m.config ->> 'prompt') || query) from _models as m where id = model);
end $$;

-- Lets a collection embed in SQL, or stops that and deletes the weights that none uses any more.
create or replace function ragsql._use_weights(c ragsql._collections, is_wanted boolean)
returns void
language plpgsql set search_path from current as $$
begin
    perform _require_owner(case when is_wanted then 'load' else 'drop' end || ' weights');
    update _collections set wants_weights = is_wanted where id = c.id;
    perform _copy_embedder(c.embedder);
    if is_wanted then
        return;
    end if;
    delete from _models as m where not exists (select from _collections where model_id = m.id);
    delete from _model_letters where model_id not in (select id from _models);
    delete from _model_pieces where model_id not in (select id from _models);
    delete from _model_matrices where model_id not in (select id from _models);
end $$;
