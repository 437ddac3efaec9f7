-- breaking: yes
-- functions: 72abc64e14e9f41c

-- Results -------------------------------------------------------------------------------------

create type ragsql.candidate as (
    document_id bigint,
    parent_id bigint,
    chunk_id bigint,
    hybrid_score float8,
    dense_score float8,
    keyword_score float8
);
comment on type ragsql.candidate is 'A child chunk that a first stage of search found.';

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
    chunk_id bigint
);
comment on type ragsql.hit is 'A parent chunk that a search found, with its best child.';

-- What the steps of a search pass to each other.

create type ragsql._weighted_terms as (
    terms text[] collate "C",
    weights float8[],
    chunks float8,
    mean_length float8
);

create type ragsql._allowed_chunks as (
    condition text,
    chunk_ids bigint[]
);

create type ragsql._ranked_parent as (
    parent_id bigint,
    chunk_id bigint,
    hybrid_score float8,
    dense_score float8,
    keyword_score float8,
    score float8,
    signals jsonb
);

create type ragsql._pooled_parent as (
    best ragsql._ranked_parent,
    document_id bigint,
    position integer,
    length integer,
    lexemes tsvector,
    centroid vector,
    is_whole boolean
);

-- Embedding models that run in SQL ------------------------------------------------------------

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

create table ragsql._model_pieces (
    model_id integer,
    piece text collate "C",
    log_probability float8,  -- in a unigram vocabulary
    embedding halfvec not null,
    primary key (model_id, piece)
);
alter table ragsql._model_pieces alter embedding set storage plain;

create table ragsql._model_matrices (
    model_id integer,
    name text collate "C",
    vectors halfvec[] not null,
    primary key (model_id, name)
);
alter table ragsql._model_matrices alter vectors set storage external;

-- Collections ---------------------------------------------------------------------------------

-- Each collection has tables of its own, named here, so that plain grants guard it and every
-- role's search can use its indexes. Row-level security would keep GIN out of the plans.
create table ragsql._collections (
    id integer generated always as identity primary key,
    name text not null unique,
    language text not null,
    dense_weight float8,
    embedder text not null,
    dimensions integer not null,
    wants_weights boolean not null,
    model_id integer references ragsql._models,
    generation integer not null default 1,  -- goes up with each change of embedder
    next_embedder text,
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
    ) stored
);

-- The tables below stay empty. Each collection's tables inherit from them, which lets the views
-- read all collections and a migration alter all. Unlike a partition, a child table comes and
-- goes without waiting for its siblings' readers.

create table ragsql._documents (
    id bigint not null,
    uri text collate "C" not null,
    title text,
    metadata jsonb not null,
    facets jsonb not null,  -- what a filter sees: the metadata, with the uri and title
    content text not null,
    digest bytea,  -- of all that the chunks were made from; null while they are provisional
    revision bigint not null,
    file_uri text collate "C",  -- these two are null unless the document came from a file
    file_path bytea,
    source_digest bytea,  -- of the file, once all its documents are in, or of what was put
    updated_at timestamptz not null default now()
);

create table ragsql._parents (
    id bigint not null,
    document_id bigint not null,
    position integer not null,
    page integer,
    start_line integer,
    end_line integer,
    length integer not null,  -- in terms, for BM25
    heading text,
    prefix text not null,  -- the title and headings that are embedded in front of each child
    lexemes tsvector not null,
    content text not null
);

create table ragsql._chunks (
    id bigint not null,
    document_id bigint not null,
    parent_id bigint not null,
    position integer not null,
    start_line integer,
    end_line integer,
    length integer not null,
    lexemes tsvector not null,
    content text not null
);

create table ragsql._vectors (
    chunk_id bigint not null,
    parent_id bigint not null,
    generation integer not null,
    digest bytea not null,  -- of the embedded text, so that no text is embedded twice
    embedding halfvec not null  -- of unit length
);

-- The keyword index. Writers only append to these three, so they never wait for each other on a
-- common word. Readers add the rows up, and ragsql._tidy merges them.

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
    impact smallint not null,  -- BM25's term-frequency factor, in sixteenths
    size integer not null,
    term text collate "C" not null,
    chunk_ids bigint[] not null
);
alter table ragsql._postings alter chunk_ids set storage external;

-- Documents that wait for a worker. Only workers lock these rows, so no writer waits for one.
create table ragsql._jobs (
    revision bigint not null,
    document_id bigint not null,
    attempts integer not null default 0,
    error text,
    tried_at timestamptz
);

-- Chat ----------------------------------------------------------------------------------------

create table ragsql.sessions (
    owner name not null default current_user,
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
    primary key (owner, session, turn)
);
comment on table ragsql.sessions is 'Chat turns, each with its tool calls, results and sources.';

create index on ragsql.sessions (owner, started_at);
alter table ragsql.sessions enable row level security;
