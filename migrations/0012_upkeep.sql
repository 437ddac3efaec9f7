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
ragsql._add_matrix, ragsql._add_model, ragsql._add_pieces, ragsql._backlog, ragsql._begin_turn,
ragsql._check_in, ragsql._claim_jobs, ragsql._claim_model, ragsql._claim_paths,
ragsql._documents_before, ragsql._drop_paths, ragsql._drop_weights, ragsql._end_bulk,
ragsql._exists, ragsql._file_documents, ragsql._finish_jobs, ragsql._finish_turn,
ragsql._has_readers_before, ragsql._index_next_vectors, ragsql._keyword_tables, ragsql._list_files,
ragsql._list_paths, ragsql._lock_documents, ragsql._mark_stale, ragsql._note_run,
ragsql._parents_to_reindex, ragsql._pin_embedder, ragsql._pinned_revision, ragsql._put,
ragsql._requeue, ragsql._require_no_source, ragsql._require_primary, ragsql._save_paths,
ragsql._source_state, ragsql._start_reembedding, ragsql._start_reindex, ragsql._switch_embedder,
ragsql._text_tables, ragsql._try_model, ragsql._unembedded_chunks, ragsql._use_model;
