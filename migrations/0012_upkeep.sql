-- breaking: yes
-- functions: 3c7fb5b1e1602be5

alter table ragsql._embedders
alter revision drop not null,
add column dimensions integer,
add column dense_weight float8 not null default 0.5,
add column is_english_only boolean not null default false,
add column background float8,
add column is_dictionary boolean not null default false;

alter table ragsql._collections
add column default_dense_weight float8,
add column background float8,
add column has_dictionary boolean;

drop function if exists
ragsql._pin_embedder, ragsql._pinned_revision, ragsql._try_model, ragsql._use_model;
