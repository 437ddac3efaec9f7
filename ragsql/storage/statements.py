"""Every SQL function that Python calls. Python knows these, and no table.

Calling one gives a query and its parameters, which any cursor can run, sync or async. The
argument `c` is a collection's name, and SQL gets that collection's row.
"""

from dataclasses import dataclass
from typing import Any

from psycopg.types.json import Jsonb

Statement = tuple[str, dict[str, Any]]

# Arguments that SQL gets through an expression, not as they are.
_EXPRESSIONS = {"c": "ragsql._collection(%(c)s)", "k": "%(k)s::integer"}


@dataclass(frozen=True)
class Function:
    name: str
    columns: str = ""  # None are named for a function that gives one value.

    def __call__(self, **arguments: object) -> Statement:
        given = ", ".join(f"{key} => {_EXPRESSIONS.get(key, f'%({key})s')}" for key in arguments)
        parameters = {
            key: Jsonb(value) if isinstance(value, dict) else value
            for key, value in arguments.items()
        }
        query = f"select {self.columns or 'value'} from ragsql.{self.name}({given}) as value"
        return query, parameters


# Collections
collection_names: Statement = ("select name from ragsql.collections order by name", {})
collection_status: Statement = (
    """select collection, waiting, failed, oldest_waiting, waiting_since, chunks, bytes,
              worker_ran_at, is_backfilling
       from ragsql.collection_status order by collection""",
    {},
)
collection = Function(
    "_collection",
    "name, language, embedder, embedder_revision, dimensions, generation, wants_weights, "
    "model_id is not null as embeds_in_sql, next_embedder, follows is not null as is_followed",
)
exists = Function("_exists")
create_collection = Function("create_collection")
drop_collection = Function("drop_collection")
summary = Function(
    "_summary",
    "name, embedder, dimensions, language, dense_weight, embeds_in_sql, next_embedder, "
    "created_at, documents, chunks, follows",
)
index_repairs = Function("_index_repairs")
inconsistencies = Function("_inconsistencies", "problem, instances")
backlog = Function("_backlog", "status, documents, example")

# Rights
is_owner = Function("_is_owner")
is_confined_to = Function("_is_confined_to")
grant_access = Function("grant_access")
revoke_access = Function("revoke_access")
writable = Function("_writable", "name")
writable_collections = Function("_writable_collections", "number, name, jobs_inserted")

# Reading
has_documents = Function("_has_documents")
list_documents = Function("_list_documents", "id, uri, title, metadata, status, error, updated_at")
list_parents = Function(
    "_list_parents", "id, position, heading, page, start_line, end_line, content, chunks"
)
original = Function("_original", "path, sha256")
document_text = Function("_document_text")
around = Function("_around", "uri, title, heading, page, start_line, end_line, content, parent_id")
metadata_keys = Function("_metadata_keys")

# Searching
reply = Function("_reply")
set_synonyms = Function("set_synonyms")
synonym_groups = Function("_synonym_groups")
hybrid_search = Function("hybrid_search", "document_id")
matching_words = Function("_matching_words")

# Writing
writing = Function("_writing", "generation")
put = Function("_put", "id, revision")
add_embedded_parents = Function("_add_embedded_parents")
known_vectors = Function("_known_vectors", "digest, embedding")
delete_documents = Function("_delete_documents")
tidy = Function("_tidy")
begin_bulk = Function("_begin_bulk")
end_bulk = Function("_end_bulk")
rebuild_keyword_index = Function("_rebuild_keyword_index")
keyword_tables = Function("_keyword_tables")
text_tables = Function("_text_tables")

# Paths and their files
list_paths = Function(
    "_list_paths",
    "location, flags, inherits, is_mirror, former, unknown_before, machine, ran_at, settled_size, "
    "failed, skipped, excluded, nullif(stored_by, current_user) as other_role",
)
path_locations = Function("_list_paths", "location")
paths_revision = Function("_paths_revision")
claim = Function("_claim_paths")
save_paths = Function("_save_paths")
note_run = Function("_note_run")
drop_paths = Function("_drop_paths")
list_files = Function("_list_files", "*")
file_documents = Function("_file_documents", "*")
save_files = Function("_save_files")
prune = Function("_prune")
mark_stale = Function("_mark_stale")

# Jobs
require_primary = Function("_require_primary")
rows_inserted = Function("_rows_inserted")
check_in = Function("_check_in")
claim_jobs = Function("_claim_jobs", "revision, uri, title, metadata, content, put_digest")
lock_documents = Function("_lock_documents")
finish_jobs = Function("_finish_jobs")
fail_job = Function("_fail_job")

# Following a table
follow_table = Function("follow_table")
unfollow_table = Function("unfollow_table")
require_no_source = Function("_require_no_source")
source_state = Function(
    "_source_state", "source, has_row_security, has_triggers, is_backfilling, row_estimate"
)
apply_changes = Function("_apply_changes")
backfill = Function("_backfill")

# Making again what is derived
documents_before = Function("_documents_before", "uri, file_uri, reader_version, chunker_version")
requeue = Function("_requeue")
needs_reindex = Function("_needs_reindex")
start_reindex = Function("_start_reindex")
parents_to_reindex = Function("_parents_to_reindex")
reindex_batch = Function("_reindex_batch")

# Changing the embedder
start_reembedding = Function("_start_reembedding")
claim_reembedding = Function("_claim_reembedding")
count_unembedded = Function("_unembedded_ids", "count(*)")
unembedded_chunks = Function("_unembedded_chunks", "id, parent_id, prefix, content")
add_next_vectors = Function("_add_next_vectors")
index_next_vectors = Function("_index_next_vectors")
hold_writers = Function("_hold_writers")
switch_embedder = Function("_switch_embedder")
has_readers_before = Function("_has_readers_before")
drop_old_vectors = Function("_drop_old_vectors")

# An embedder's revision and weights
pin_embedder = Function("_pin_embedder")
claim_model = Function("_claim_model")
add_model = Function("_add_model")
add_pieces = Function("_add_pieces")
add_matrix = Function("_add_matrix")
finish_model = Function("_finish_model")
use_weights = Function("_use_weights")
drop_weights = Function("_drop_weights")

# Sessions
turns = Function(
    "_turns",
    "turn, collection, question, answer, messages, sources, model, status, started_at, finished_at",
)
list_sessions = Function(
    "_list_sessions", "session, collection, turns, last_asked_at, first_question"
)
delete_session = Function("_delete_session")
begin_turn = Function("_begin_turn")
finish_turn = Function("_finish_turn")
