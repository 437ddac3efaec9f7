-- Which embedders the database knows: the revision of each, and the weights of those that run here.

create or replace function ragsql._pinned_revision(embedder text) returns text
language plpgsql stable set search_path from current as $$
begin
    perform _require_owner('choose a collection''s embedder');
    return (select revision from _embedders where name = embedder);
end $$;

-- The first revision to be named for an embedder holds for the whole database, since collections
-- with the same embedder share its weights. Returns the one that holds.
create or replace function ragsql._pin_embedder(embedder text, revision text) returns text
language plpgsql set search_path from current as $$
#variable_conflict use_variable
begin
    insert into _embedders values (embedder, revision) on conflict do nothing;
    revision := _pinned_revision(embedder);
    update _collections as c set embedder_revision = revision
    where c.embedder = embedder and c.embedder_revision is null;
    return revision;
end $$;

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

-- A query's vector from weights that no collection uses yet.
create or replace function ragsql._try_model(model integer, query text) returns real[]
language plpgsql stable set search_path from current as $$
begin
    return (select _encode(m, (m.config ->> 'prompt') || query) from _models as m where id = model);
end $$;

create or replace function ragsql._use_model(c ragsql._collections, model integer) returns void
language plpgsql set search_path from current as $$
begin
    update _collections set wants_weights = true, model_id = model
    where id = c.id and embedder = (select m.embedder from _models as m where m.id = model);
end $$;

-- Stops a collection embedding in SQL, and deletes the weights that none uses any more.
create or replace function ragsql._drop_weights(c ragsql._collections) returns void
language plpgsql set search_path from current as $$
begin
    perform _require_owner('drop weights');
    update _collections set wants_weights = false, model_id = null where id = c.id;
    delete from _models as m where not exists (select from _collections where model_id = m.id);
    delete from _model_letters where model_id not in (select id from _models);
    delete from _model_pieces where model_id not in (select id from _models);
    delete from _model_matrices where model_id not in (select id from _models);
end $$;
