-- What the database knows of each embedder, and each collection's copy of that.

-- The figures that were measured on the benchmarks. Other embedders have the columns' defaults.
insert into ragsql._embedders (name, dimensions, dense_weight, is_english_only, background)
values
(ragsql._default_embedder(), 384, 0.5, true, 0),
(ragsql._multilingual_embedder(), 384, 0.5, false, 0.5)
on conflict (name) do update set
    dimensions = excluded.dimensions,
    dense_weight = excluded.dense_weight,
    is_english_only = excluded.is_english_only,
    background = excluded.background;

-- In a language that the model does not know, the keywords must lead.
create or replace function ragsql._foreign_dense_weight() returns float8
language sql immutable parallel safe
return 0.15;

-- A collection's row has a copy of its embedder's facts. So a search needs no further lookup, and
-- a reader learns nothing of other embedders. Call this after a change to either side.
create or replace function ragsql._copy_embedder(embedder_name text) returns void
language plpgsql set search_path from current as $$
begin
    insert into _embedders (name) values (embedder_name) on conflict do nothing;
    update _collections as c
    set (embedder_revision, model_id, default_dense_weight, background, has_dictionary,
         is_english_only)
        = (f.revision, f.model_id, f.dense_weight, f.background, f.has_dictionary, f.is_english_only)
    from (
        select one.id, e.revision, m.id as model_id,
               case when knows_language then e.dense_weight else _foreign_dense_weight() end
                   as dense_weight,
               case when knows_language then e.background end as background,
               is_english and e.is_dictionary and m.id is not null as has_dictionary,
               e.is_english_only
        from _collections as one
        join _embedders as e on e.name = one.embedder
        left join _models as m on m.embedder = e.name and one.wants_weights
        cross join lateral (select one.language ~ 'english' as is_english) as text
        cross join lateral (select is_english or not e.is_english_only as knows_language) as model
        where e.name = embedder_name
    ) as f
    -- A row that is right is left alone, since a reembedding may have it locked.
    where c.id = f.id and f is distinct from (
        c.id, c.embedder_revision, c.model_id, c.default_dense_weight, c.background,
        c.has_dictionary, c.is_english_only);
end $$;

-- Records what a client has found out about an embedder, and says what holds. Of revisions,
-- that is the first to be named, since collections with the same embedder share its weights.
create or replace function ragsql._pin_embedder(
    embedder text, revision text default null, dimensions integer default null
) returns table (pinned text, has_weights boolean)
language plpgsql set search_path from current as $$
#variable_conflict use_variable
begin
    perform _require_owner('choose a collection''s embedder');
    if dimensions is not null then
        insert into _embedders (name) values (embedder) on conflict do nothing;
        update _embedders as e set revision = coalesce(e.revision, revision), dimensions = dimensions
        where e.name = embedder and (e.revision, e.dimensions)
            is distinct from (coalesce(e.revision, revision), dimensions);
        perform _copy_embedder(embedder);
    end if;
    return query select
        (select e.revision from _embedders as e where e.name = embedder),
        exists (select from _models as m where m.embedder = embedder);
end $$;

-- A vocabulary can tell an English word from a typing error if it has whole words for all but rare
-- ones. Such a one even has the inflected forms: BERT's has 3,300, and multilingual BERT's 1,100.
create or replace function ragsql._measure_vocabulary(m ragsql._models) returns void
language plpgsql set search_path from current as $$
declare
    enough_forms constant integer := 2000;
begin
    insert into _embedders (name, is_dictionary)
    select m.embedder, count(*) >= enough_forms
    from _model_pieces where model_id = m.id and piece ~ '^[a-z]{3,}(ed|ing)$'
    on conflict (name) do update set is_dictionary = excluded.is_dictionary;
end $$;

-- A release may bring new figures or rules, so an upgrade applies them to what is stored.
select ragsql._measure_vocabulary(m) from ragsql._models as m;
select ragsql._copy_embedder(embedder) from ragsql._collections;
