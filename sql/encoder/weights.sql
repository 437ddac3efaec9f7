-- The weights of the embedders that run in SQL.

-- The id of an embedder's weights. If it is null, the caller may store them, and others wait.
create or replace function ragsql._claim_model(embedder text) returns integer
language plpgsql set search_path from current as $$
begin
    perform _require_owner('load weights');
    lock table _models in share row exclusive mode;
    return (select m.id from _models as m where m.embedder = _claim_model.embedder);
end $$;

create or replace function ragsql._add_model(
    embedder text, config jsonb, first_codes integer[], templates text[]
) returns integer
language plpgsql set search_path from current as $$
declare
    model integer;
begin
    insert into _models (embedder, config) values (embedder, config) returning id into model;
    insert into _model_letters select model, * from unnest(first_codes, templates);
    return model;
end $$;

create or replace function ragsql._add_pieces(
    model integer, pieces text[], log_probabilities float8[], embeddings halfvec[]
) returns void
language sql
begin atomic
    insert into ragsql._model_pieces (model_id, piece, log_probability, embedding)
    values (model, unnest(pieces), unnest(log_probabilities), unnest(embeddings));
end;

-- In parts that each fit a page, where they are read in place.
create or replace function ragsql._add_matrix(model integer, matrix text, vectors halfvec[])
returns void
language plpgsql set search_path from current as $$
declare
    page_bytes constant integer := 8000;  -- Less its header, and a row's.
    padding constant integer := 4;
    size constant integer := greatest(page_bytes / (pg_column_size(vectors[1]) + padding), 1);
begin
    insert into _model_matrices (model_id, name, part, vectors)
    select model, matrix, (i - 1) / size, array_agg(w order by i)
    from unnest(_add_matrix.vectors) with ordinality as given(w, i)
    group by 3 order by 3;
end $$;

-- Ends the storing of weights. Returns a query's vector, by which the caller can check them.
create or replace function ragsql._finish_model(model integer, query text) returns real[]
language plpgsql set search_path from current as $$
begin
    perform _measure_vocabulary(m) from _models as m where id = model;
    return (select _encode(m, (m.config ->> 'prompt') || query) from _models as m where id = model);
end $$;

create or replace function ragsql._use_weights(c ragsql._collections) returns void
language plpgsql set search_path from current as $$
begin
    update _collections set wants_weights = true where id = c.id;
    perform _copy_embedder(c.embedder);
end $$;

-- Stops a collection embedding in SQL, and deletes the weights that none uses any more.
create or replace function ragsql._drop_weights(c ragsql._collections) returns void
language plpgsql set search_path from current as $$
begin
    perform _require_owner('drop weights');
    update _collections set wants_weights = false where id = c.id;
    perform _copy_embedder(c.embedder);
    delete from _models as m where not exists (select from _collections where model_id = m.id);
    delete from _model_letters where model_id not in (select id from _models);
    delete from _model_pieces where model_id not in (select id from _models);
    delete from _model_matrices where model_id not in (select id from _models);
end $$;
