"""Every SQL function that Python calls. Python knows these, and no table.

Calling one gives a query and its parameters, which any cursor can run, sync or async. The
argument `c` is a collection's name or a `Pin`, and SQL gets that collection's row.
"""

from dataclasses import dataclass
from typing import Any

from psycopg.types.json import Jsonb

Statement = tuple[str, dict[str, Any]]

# Arguments that SQL gets through an expression, not as they are.
_EXPRESSIONS = {"c": "ragsql._collection(%(c)s)", "k": "%(k)s::integer"}
_PINNED = {"c": "ragsql._same_collection(%(c)s, %(c_id)s)"}


@dataclass(frozen=True)
class Pin:
    """A collection's name, for as long as it stands for this one."""

    name: str
    id: int


@dataclass(frozen=True)
class Function:
    name: str
    columns: str = ""  # None are named for a function that gives one value.

    def __call__(self, **arguments: object) -> Statement:
        pin = arguments.get("c")
        expressions = _EXPRESSIONS | _PINNED if isinstance(pin, Pin) else _EXPRESSIONS
        given = ", ".join(f"{key} => {expressions.get(key, f'%({key})s')}" for key in arguments)
        if isinstance(pin, Pin):
            arguments |= {"c": pin.name, "c_id": pin.id}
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
              worker_ran_at, is_backfilling, problem
       from ragsql.collection_status order by collection""",
    {},
)
collection = Function(
    "_same_collection",
    "id, name, language, embedder, embedder_revision, dimensions, generation, wants_weights, "
    "model_id is not null as embeds_in_sql, next_embedder, follows is not null as is_followed, "
    "is_english_only",
)
collection_exists = "select exists (select from ragsql.collections where name = %s)"
create_collection = Function("create_collection")
drop_collection = Function("drop_collection")
summary = Function(
    "_summary",
    "name, embedder, dimensions, language, dense_weight, embeds_in_sql, next_embedder, "
    "created_at, documents, chunks, follows",
)
health = Function("_health", "*")

# Renaming, exporting and importing
rename = Function("_rename", "*")
end_swap = Function("_end_swap")
begin_export = Function("_begin_export", "*")
begin_import = Function("_begin_import", "*")
begin_part = Function("_begin_part")
end_part = Function("_end_part")
end_import = Function("_end_import")

# A collection's table, its place among some names, and its tenant's column.
followed_among = """
    select source::text, array_position(array(select to_regclass(unnest(%s::text[]))), source),
           (ragsql._tenant_column(ragsql._collection(name))).name
    from ragsql.collections, ragsql._source(ragsql._collection(name)) as source where name = %s"""
steady_text = "ragsql._steady_text({})"  # Of a column, in an ORM's query.

# Rights
is_owner = "select pg_has_role(nspowner, 'usage') from pg_namespace where nspname = 'ragsql'"
grant_access = Function("grant_access")
revoke_access = Function("revoke_access")

# Reading
_LISTED = "id, uri, title, metadata, status, error, updated_at"
list_documents = Function("_list_documents", _LISTED)
document = Function("_document", f"{_LISTED}, content, parents, path, sha256")
around = Function("_around", "*")
document_near = Function("_document_near", "*")
describe = Function("describe")

# Queries that nobody vouches for
stored_tables = Function("_stored_tables", "*")
shared_rows = Function("_shared_rows", "*")
run_query = Function("_run_query", "*")

# Searching
reply = Function("_logged_reply", "reply, asker")
set_synonyms = Function("set_synonyms")
synonym_groups = Function("_synonym_groups")
hybrid_search = Function("hybrid_search", "document_id")
matching_words = Function("_matching_words")

# The log of searches
log_setting = Function("_log_setting", "coalesce(is_on, false) as is_on, keep_days")
set_log = Function("_set_log", "is_on, keep_days")
asker_to_log = Function("_asker_to_log")
log_search = Function("_log_search")
logged_queries = Function("_logged_queries", "*")

# Writing
known_vectors = Function("_known_vectors", "digest, embedding")
put_documents = Function("_put_documents", "uri, id, outcome")
add_embedded_parents = Function("_add_embedded_parents")
add_data_table = Function("_add_data_table", "value as id")
add_data_rows = Function("_add_data_rows")
delete_documents = Function("_delete_documents")

# Indexes
begin_bulk = Function("_begin_bulk")
maintain = Function("_maintain", "is_rebuilt, is_tidied, keyword_tables, text_tables")
reindex = Function("_reindex", "parents, total")

# Languages
languages = Function("_languages")
sample_rows = Function("_sample_rows")
untold_documents = Function("_untold_documents", "id, revision, uri, title, content")
set_languages = Function("_set_languages")

# Paths and their files
list_paths = Function(
    "_list_paths", "(path).*, nullif((path).stored_by, current_user) as other_role, revision"
)
path_locations = Function("_list_paths", "(path).location")
list_files = Function("_list_files", "(file).*, documents")
update_paths = Function("_update_paths")
note_run = Function("_note_run")

# The worker
poll = Function("_poll", "rows_inserted, collections")
check_in = Function("_check_in")
claim_jobs = Function("_claim_jobs", "*")
fail_job = Function("_fail_job")

# Following a table
follow_table = Function("follow_table")
unfollow_table = Function("unfollow_table")
take_rows = Function("_take_rows", "has_swept, has_worked")

# Changing the embedder
start_reembedding = Function("_start_reembedding", "generation, chunks")
claim_chunks = Function("_claim_chunks", "id, parent_id, prefix, content")
add_next_vectors = Function("_add_next_vectors")
switch_embedder = Function("_switch_embedder")
end_reembedding = Function("_end_reembedding")

# An embedder and its weights
pin_embedder = Function("_pin_embedder", "pinned, has_weights")
add_model = Function("_add_model")
add_weights = Function("_add_weights")
finish_model = Function("_finish_model")
use_weights = Function("_use_weights")

# Sessions
session_turns = Function("_session_turns", "*")
session_setup = Function("_session_setup", "*")
choose_sessions = Function("_choose_sessions", "*")
sessions_with = Function("_sessions_with")
begin_turn = Function("_begin_turn", "*")
recall = Function("_recall", "*")
quote = Function("_quote")
finish_turn = Function("_finish_turn")
erase_deleted = Function("_erase_deleted")
