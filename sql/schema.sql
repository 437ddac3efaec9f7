-- The tables and types as they are now. This file is for reading, and is never installed:
-- migrations/ makes the same step by step, and tests/database/test_schema.py holds the two equal.

create table ragsql._migrations (
    version integer primary key,
    is_breaking boolean not null,  -- a client that lacks this migration must stop
    digest text not null,
    applied_at timestamptz not null default now()
);

-- Embedders ------------------------------------------------------------------------------------

-- What depends on an embedder. encoder/embedders.sql has the figures that were measured.
create table ragsql._embedders (
    name text primary key,
    revision text,  -- the commit on huggingface.co that the name stands for in this database
    dimensions integer,
    dense_weight float8 not null default 0.5,  -- meaning's share of a score, beside the keywords'
    is_english_only boolean not null default false,
    background float8,  -- the cosine of unrelated texts; if it is null, a search measures it
    is_dictionary boolean not null default false  -- its vocabulary tells a word from a typing error
);

-- The weights of an embedder that runs in SQL are in these four.
create table ragsql._models (
    id integer generated always as identity primary key,
    embedder text not null unique,
    config jsonb not null
);

-- How the tokenizer rewrites the characters from this code point up to the next row's.
create table ragsql._model_letters (
    model_id integer,
    first_code integer,
    template text not null,  -- for format(), where %s is the character itself
    primary key (model_id, first_code)
);

-- The vocabulary.
create table ragsql._model_pieces (
    model_id integer,
    piece text collate "C",
    log_probability float8,  -- in a unigram vocabulary
    embedding halfvec not null,
    primary key (model_id, piece)
);
alter table ragsql._model_pieces alter embedding set storage plain;

-- A matrix is stored in parts that each fit a page, where they are read in place.
create table ragsql._model_matrices (
    model_id integer,
    name text collate "C",
    vectors halfvec[] not null,
    part integer,
    primary key (model_id, name, part)
) with (toast_tuple_target = 8160);
alter table ragsql._model_matrices alter vectors set storage external;

-- Collections ----------------------------------------------------------------------------------

-- Each collection has tables of its own, so that plain grants guard it and every role's search can
-- use its indexes. The generated columns name them. A "copy" is from its embedder, for the roles
-- that may read only this collection, and ragsql._copy_embedder keeps it true.
create table ragsql._collections (
    id integer generated always as identity primary key,
    name text not null unique,
    language text not null,
    dense_weight float8,  -- null unless its maker chose one
    embedder text not null,
    dimensions integer not null,
    wants_weights boolean not null,  -- SQL is to embed its queries, if the embedder allows
    model_id integer references ragsql._models,  -- a copy, if it wants the weights
    generation integer not null default 1,  -- goes up with each change of embedder
    next_embedder text,  -- these two are null unless such a change is under way
    next_dimensions integer,
    created_at timestamptz not null default now(),
    ids text generated always as ('ragsql._ids_' || id::text) stored,
    documents text generated always as ('ragsql._documents_' || id::text) stored,
    parents text generated always as ('ragsql._parents_' || id::text) stored,
    chunks text generated always as ('ragsql._chunks_' || id::text) stored,
    terms text generated always as ('ragsql._terms_' || id::text) stored,
    postings text generated always as ('ragsql._postings_' || id::text) stored,
    totals text generated always as ('ragsql._totals_' || id::text) stored,
    jobs text generated always as ('ragsql._jobs_' || id::text) stored,
    vectors text generated always as (
        'ragsql._vectors_' || id::text || '_' || generation::text
    ) stored,
    next_vectors text generated always as (
        'ragsql._vectors_' || id::text || '_' || (generation + 1)::text
    ) stored,
    embedder_revision text,  -- a copy
    upkeep text generated always as ('ragsql._upkeep_' || id::text) stored,
    follows jsonb,  -- the columns that it was given, if it belongs to a table
    changes text generated always as ('ragsql._changes_' || id::text) stored,
    paths text generated always as ('ragsql._paths_' || id::text) stored,
    files text generated always as ('ragsql._files_' || id::text) stored,
    default_dense_weight float8,  -- these three are copies, as they hold in its language
    background float8,
    has_dictionary boolean,
    binding jsonb,  -- where `follows` was last found in its table: see source/columns.sql
    data_tables text generated always as ('ragsql._data_tables_' || id::text) stored,
    data_rows text generated always as ('ragsql._data_rows_' || id::text) stored,
    is_english_only boolean,  -- a copy
    replaced_in xid,  -- these two are null unless it gave way in a swap, and still has its grants
    replaced_at timestamptz
);

-- What a collection holds ----------------------------------------------------------------------

-- The tables from here down to the chat's stay empty. Each collection's tables inherit from them,
-- which lets the views read all collections and a migration alter all. collections/tables.sql
-- gives those their keys, indexes and triggers.

create table ragsql._documents (
    id bigint not null,
    uri text collate "C" not null,
    title text,
    metadata jsonb not null,
    facets jsonb not null,  -- what a filter sees: the metadata, with the uri, the title and more
    content text not null,
    digest bytea,  -- of all that the chunks were made from; null while they are provisional
    revision bigint not null,  -- a new one at each write
    file_uri text collate "C",  -- null unless it came from a file
    put_digest bytea,  -- of the text that SQL was given
    updated_at timestamptz not null default now(),
    reader_version integer not null default 1,  -- what made it; a provisional one has 0 for both
    chunker_version integer not null default 1,
    stale_reason text,  -- why it may differ from its file
    typed jsonb,  -- the facets as the numbers and times that they spell; null only in a migration
    fingerprint bigint,  -- of the row that it was made from, if it belongs to a table
    interim bigint not null default 0,  -- or the id of the change that a trigger made it of
    language text  -- such as 'de'; null if it is not known
);

-- The passages that a search returns.
create table ragsql._parents (
    id bigint not null,
    document_id bigint not null,
    position integer not null,
    page integer,
    start_line integer,
    end_line integer,
    length integer not null,  -- in terms, for BM25
    heading text,
    prefix text not null,  -- the title and headings that are embedded in front of each chunk
    lexemes tsvector not null,
    content text not null,
    anchor text  -- the id of its heading, in an HTML page
);

-- The pieces of a parent that are embedded and indexed.
create table ragsql._chunks (
    id bigint not null,
    document_id bigint not null,
    parent_id bigint not null,
    position integer not null,
    start_line integer,
    end_line integer,
    length integer not null,
    lexemes tsvector not null,
    own_text text,  -- only if it repeats a table's header
    start integer,  -- or else, where its text lies in its parent's
    size integer
);
alter table ragsql._chunks
add check (own_text is not null or (start is not null and size is not null)) not valid;

-- A collection has one of these for each generation.
create table ragsql._vectors (
    chunk_id bigint not null,
    parent_id bigint not null,
    generation integer not null,
    digest bytea not null,  -- of the embedded text, so that no text is embedded twice
    embedding halfvec not null  -- of unit length
);

-- The tables in documents: those of CSV files, sheets and JSON lists.
create table ragsql._data_tables (
    id bigint not null,  -- that of the first parent that holds its text
    document_id bigint not null,
    row_count integer not null,  -- without the totals
    name text,  -- unique in its document; a CSV file's has none
    -- In order, each with `name` and `type`. It may have a `unit`, a `doubt` that kept it text, and
    -- the numbers of its cells that are `empty`, or `untyped` since they are not of its type.
    -- One of dates has a `period`: its `first` and `last` day, and the number of rows `on_last`.
    columns jsonb not null
);

create table ragsql._data_rows (
    document_id bigint not null,
    table_id bigint not null,
    position integer not null,
    first_parent integer not null,  -- the positions of the parents that hold its line of the text
    last_parent integer not null,
    is_total boolean not null,  -- it only adds up other rows
    cells jsonb not null,  -- the typed values by column, without the empty ones
    written jsonb  -- the text of those cells that is not simply their value's
);

-- Its keyword index ----------------------------------------------------------------------------

-- Writers only append to these three, so they never wait for each other on a common word. Readers
-- add the rows up, and ragsql._tidy merges them.

create table ragsql._terms (
    term text collate "C" not null,
    chunks integer not null
);

create table ragsql._totals (
    chunks bigint not null,
    length bigint not null,
    removed bigint not null  -- deleted chunks that the postings still name
);

create table ragsql._postings (
    impact smallint not null,  -- BM25's term-frequency factor, in sixteenths, and a title's flag
    size integer not null,
    term text collate "C" not null,
    chunk_ids bigint[] not null
);
alter table ragsql._postings alter chunk_ids set storage external;

-- Its paths and files --------------------------------------------------------------------------

-- The folders, files and web addresses that were named to an ingest. Only writers may read these
-- rows, since they name what was kept out.
create table ragsql._paths (
    location bytea not null,  -- bytes, as a file's name need not be text
    flags jsonb not null,  -- those given to this path itself
    inherits boolean not null default true,  -- whether those of the paths above it hold too
    is_mirror boolean not null default false,
    former jsonb not null default '[]',  -- the locations that a mirror has taken over
    unknown_before timestamptz,  -- runs until then had flags that nobody wrote down
    stored_by name,  -- the role that last set it up, or null for the schema's owner
    machine text,
    ran_at timestamptz,
    settled_size bigint,  -- its documents after the last whole run that held nothing back
    failed jsonb not null default '[]',  -- these three are the last run's
    skipped jsonb not null default '[]',
    excluded jsonb not null default '{}'  -- each place's way, by what tells it after a rename
);

-- The files and web pages of those paths. One file may give many documents, each at a "place":
-- what its uri has after the file's, such as '', '/inner.md' or '#17'.
create table ragsql._files (
    uri text collate "C" not null,
    path bytea not null,  -- its owner
    location bytea,  -- null for a web page
    uri_prefix text,  -- the part of the uri that was given, and is no file's name
    status text not null check (status in ('new', 'due', 'read')),  -- due: to be read again
    sha256 bytea,  -- from here on, as of its last reading
    size bigint,
    modified timestamptz,
    recipe bytea,  -- a digest of the flags that it was read with
    reader_version integer not null default 0,
    validators jsonb not null default '{}',  -- the headers that ask a server if it has changed
    led_to text,  -- where a web page redirected to
    failed jsonb not null default '{}',  -- why, for each place that could not be read
    removed text[] not null default '{}'  -- the places whose documents a user has deleted
);

-- Its upkeep -----------------------------------------------------------------------------------

-- A piece of a followed row's content that a reader must turn into words. It has a `format`,
-- which is a suffix or 'block' for HTML within Markdown, or a file's `name`.
-- With neither, it is Markdown.
create type ragsql._part as (format text, name text, text text, bytes bytea);

-- Documents that wait for a worker. Only workers lock these rows, so no writer waits for one.
create table ragsql._jobs (
    revision bigint not null,
    document_id bigint not null,
    attempts integer not null default 0,
    error text,
    tried_at timestamptz,  -- infinity if it has failed for good
    parts ragsql._part[]  -- to be read in place of the document's text
);

-- Writes to a followed table, as its triggers saw them. Only such a collection has this table.
create table ragsql._changes (
    id bigint not null,
    uri text collate "C",  -- null for a TRUNCATE
    title text,
    metadata jsonb,
    content text,
    replaces bigint,  -- the fingerprints of the row before and after; null if there was or is none
    fingerprint bigint,
    parts ragsql._part[],  -- the content, if the table is followed with formats
    watched text,  -- the table whose row is in `metadata`, if the documents are yet to be found
    fault text  -- why an expression failed on the row
);
alter table ragsql._changes alter parts set storage external;

-- The same as a type. A table's own row type can't be used while the table is locked.
create type ragsql._change as (
    id bigint,
    uri text collate "C",
    title text,
    metadata jsonb,
    content text,
    replaces bigint,
    fingerprint bigint,
    parts ragsql._part[],
    watched text,
    fault text
);

-- How far a sweep has come. A uri may be a hidden row's, so readers see none of this.
create table ragsql._bookmarks (
    stamp text,  -- the table's, as the sweep began
    after text  -- the uri of the last row that is done
);

-- One row, in a table of its own so that whoever may write to the collection may change it.
create table ragsql._upkeep (
    terms_version integer not null,  -- the oldest ragsql._terms_version that a chunk may have
    next_terms_version integer,  -- these two are null unless a reindex is under way
    reindexed_to bigint,  -- the id of the last parent that is done
    generation integer not null,  -- the collection's, as a key that ragsql._writing can lock
    worked_at timestamptz,  -- when a worker last looked at the collection
    backfill text check (backfill in ('reading', 'pruning')),  -- the phase of a sweep
    synonyms jsonb,  -- as ragsql.set_synonyms arranges them
    read_as text,  -- the followed columns, as the last sweep began
    swept_stamp text,  -- these two are of the last sweep that ended
    swept_at timestamptz,
    stored_as jsonb,  -- the table's files and its columns' versions, as the last sweep began
    told_to bigint  -- null unless the languages of the documents after this id are yet to be told
);

-- A table in a publication refuses updates and deletes unless it has a key or this setting.
alter table ragsql._documents replica identity full;
alter table ragsql._parents replica identity full;
alter table ragsql._chunks replica identity full;
alter table ragsql._vectors replica identity full;
alter table ragsql._data_tables replica identity full;
alter table ragsql._data_rows replica identity full;
alter table ragsql._terms replica identity full;
alter table ragsql._totals replica identity full;
alter table ragsql._postings replica identity full;
alter table ragsql._paths replica identity full;
alter table ragsql._files replica identity full;
alter table ragsql._jobs replica identity full;
alter table ragsql._changes replica identity full;
alter table ragsql._bookmarks replica identity full;
alter table ragsql._upkeep replica identity full;

-- Chat -----------------------------------------------------------------------------------------

-- Roles reach these two only through the views in chat/. A trigger signs each new turn.
create table ragsql._turns (
    owner name not null,  -- the role's name, with a digest of `app_user` if there is one
    session text not null,
    turn integer not null,
    collection text not null,
    question text not null,
    answer text,
    messages jsonb not null default '[]',
    sources jsonb not null default '[]',
    model text,
    status text not null default 'running'
    check (status in ('running', 'done', 'interrupted', 'failed')),
    started_at timestamptz not null default clock_timestamp(),
    finished_at timestamptz,
    id bigint generated always as identity primary key,
    role regrole,  -- no later role of that name; null for the schema's owner, or if not restored
    app_user text,
    audience text not null default '',  -- the settings that policies read: see chat/askers.sql
    scope jsonb not null default '{}',  -- the keys that ragsql._scope_of reads
    rests_on bigint[] not null default '{}',  -- itself, the turns in its prompt, and theirs
    is_erased boolean not null default false,  -- only its question is left
    warnings jsonb not null default '[]',
    tenant text not null default '',  -- of a collection that has the option tenant
    error text,  -- why it failed
    unique (owner, session, turn, audience, tenant)
);
create index on ragsql._turns using gin (rests_on);

-- What a turn was shown. A quote is of one of three kinds.
create table ragsql._quotes (
    id bigint generated always as identity primary key,
    turn_id bigint not null,
    collection_id integer not null,
    document_id bigint,  -- a document, which keeps its id through edits and moves
    uri text collate "C",  -- or, with these four, some text of a followed row
    parent_id bigint,
    title text,
    passage text,
    newest bigint,  -- or any of the documents up to this revision,
    documents bigint,  -- of which there were so many
    is_lost boolean not null default false,  -- a worker has found that it is gone
    lacked_by integer,  -- the collection that has its own's place now, and lacks the document
    former jsonb not null default '{}'  -- `newest` and `documents` in each collection that it left
);
create index on ragsql._quotes (turn_id);
create index on ragsql._quotes (collection_id) where not is_lost;

-- The planner's estimates would show any role samples of what other roles asked and were told.
alter table ragsql._turns
alter session set statistics 0,
alter collection set statistics 0,
alter question set statistics 0,
alter answer set statistics 0,
alter model set statistics 0,
alter app_user set statistics 0,
alter audience set statistics 0,
alter scope set statistics 0,
alter warnings set statistics 0,
alter error set statistics 0,
alter tenant set statistics 0;
alter table ragsql._quotes
alter uri set statistics 0,
alter title set statistics 0,
alter passage set statistics 0;

-- The log of searches --------------------------------------------------------------------------

-- Both tables go by a collection's name, as sessions do, so a log stays with the name
-- when another collection takes that.
create table ragsql._logs (
    collection text primary key,
    is_on boolean not null,
    keep_days integer not null
);

-- Roles reach this only through the views in log/. A trigger signs each new row.
create table ragsql._searches (
    id bigint generated always as identity primary key,
    collection text not null,
    searched_at timestamptz not null,
    expires_at timestamptz not null,
    query text not null,
    milliseconds real check (milliseconds >= 0 and milliseconds < 'infinity'),
    confidence real check (confidence between 0 and 1),  -- 0 for no hit; null if it is not known
    uris text[] not null,
    followed_id integer,  -- the collection's id, if the uris are keys of a table's rows
    role text not null,
    app_user text,
    tenant text,
    turn_id bigint references ragsql._turns on delete cascade  -- if it is a chat's question
);
create index on ragsql._searches (expires_at);
create index on ragsql._searches (app_user) where app_user is not null;
create index on ragsql._searches (turn_id) where turn_id is not null;

-- The planner's estimates would show any role samples of these.
alter table ragsql._logs alter collection set statistics 0;
alter table ragsql._searches
alter collection set statistics 0,
alter query set statistics 0,
alter uris set statistics 0,
alter role set statistics 0,
alter app_user set statistics 0,
alter tenant set statistics 0;

-- What a search returns ------------------------------------------------------------------------

create type ragsql.candidate as (
    document_id bigint,
    parent_id bigint,
    chunk_id bigint,
    hybrid_score float8,
    dense_score float8,
    keyword_score float8
);
comment on type ragsql.candidate is 'A chunk that a first stage of search found.';

create type ragsql.hit as (
    rank integer,
    score float8,
    hybrid_score float8,
    dense_score float8,
    keyword_score float8,
    signals jsonb,
    uri text,
    title text,
    heading text,
    page integer,
    start_line integer,
    end_line integer,
    snippet text,
    content text,
    metadata jsonb,
    collection text,
    document_id bigint,
    parent_id bigint,
    chunk_id bigint,
    confidence float8
);
comment on type ragsql.hit is 'A parent that a search found, with its best chunk.';

-- What the steps of a search pass to each other ------------------------------------------------

-- What a caller may see of a collection, and has asked to see. The conditions are SQL.
create type ragsql._scope as (
    c ragsql._collections,
    visible text,  -- on a document `d`: a policy shows its row, which is the tenant's
    filters text,  -- on `d`: it passes the request's filters
    on_document text,  -- both of those
    on_parent text,  -- on a parent `p`: it holds the quoted phrases, and no word that is ruled out
    uris text[],  -- no other document passes
    has_phrases boolean,
    on_chunk text,  -- a search adds these two: all of the above as a condition on `parent_id`,
    chunk_ids bigint[],  -- or, if few chunks pass, as their list, less what that condition tests
    is_guarded boolean,  -- a followed table's policy binds the role, or it has tenants
    may_lack_rows boolean,  -- it is closed, or its table is yet to be read
    tenant text  -- as its column's type writes it
);

-- How many documents hold each type of value under a key. filters/values.sql has the types.
create type ragsql._type_counts as (
    number integer,
    numeral integer,
    code integer,
    boolean integer,
    flag integer,
    time integer,
    duration integer,
    unclear_date integer,
    unclear_number integer,
    text integer
);

-- What `find` takes, and what `search` makes of its arguments. Most fields are its keys.
create type ragsql._request as (
    query text,
    collection text[],
    k integer,
    "offset" integer,
    scope jsonb,  -- the keys that ragsql._scope_of reads
    without text[],
    mode text,
    dense_weight float8,
    exact boolean,
    embedding vector,
    embeddings jsonb,  -- or one for each embedder, by its name
    sent_vectors jsonb,  -- from a client that has the models: by embedder, and then by text
    prefers_sql boolean,  -- that client embeds only what SQL can't
    "like" jsonb,  -- a uri, or an object with its collection too
    typos boolean,
    prefix boolean,
    quick boolean,
    history jsonb,
    phrases text,
    required_phrases text[],
    preferred_phrases text[],
    boost jsonb,
    "distinct" text,
    min_confidence float8,
    sort jsonb,
    counts boolean,
    facets text[]
);

-- A word of a query. A text meets the clause if it holds the word, or what may stand for it.
create type ragsql._clause as (
    terms text[] collate "C",  -- all those of the test
    test tsquery,
    weight float8,
    is_identifier boolean,
    prefix text collate "C"  -- any term that begins so will do too
);

-- A request's query, made ready for one collection.
create type ragsql._query as (
    c ragsql._collections,
    scope ragsql._scope,
    mode text,
    is_exact boolean,
    dense_weight float8,
    text text,
    terms text[] collate "C",  -- those that the collection holds
    weights float8[],
    lacks_terms boolean,
    clauses ragsql._clause[],
    preferred_phrases text[],
    chunks float8,  -- these two are the collection's, for BM25
    mean_length float8,
    has_deleted boolean,  -- its postings may name chunks that are gone
    full_score float8,  -- the least BM25 that is scaled to 1
    embedding vector,
    background float8,  -- its cosine with a text that has nothing to do with it
    crossing float8,  -- how far meaning has taken over, as its answer may be in another language
    language text,  -- the tag of the one that it is read in: see words/stemmers.sql
    languages text[],  -- the tags of all that it is looked up in
    repeated_weight float8,  -- of the terms that are a word again, in another language
    has_synonyms boolean
);

-- A parent on its way into the list of hits.
create type ragsql._ranked as (
    chunk ragsql.candidate,  -- its best
    score float8,
    signals jsonb,
    evidence float8,  -- of which its confidence is made
    text_digest bigint,  -- the same for copies of a passage
    round integer,  -- only a long list needs these three
    boost float8,
    distinct_value jsonb
);
