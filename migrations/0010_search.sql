-- breaking: yes
-- functions: 3c7fb5b1e1602be5

-- A followed table's writers go first, as its triggers would wait for the locks that are taken
-- below.
do $$
declare
    source regclass;
begin
    for source in
        select distinct tgrelid from pg_trigger join pg_proc on pg_proc.oid = tgfoid
        where pronamespace = to_regnamespace('ragsql_sources') and tgparentid = 0
    loop
        execute format('lock table %s in share row exclusive mode', source);
    end loop;
end $$;

-- What a caller may see of a collection, and has asked to see. The conditions are SQL.
create type ragsql._scope as (
    c ragsql._collections,
    visible text,  -- on a document `d`: a policy shows its row
    filters text,  -- on `d`: it passes the request's filters
    on_document text,  -- both of those
    on_parent text,  -- on a parent `p`: it holds the quoted phrases, and no word that is ruled out
    uris text[],  -- no other document passes
    has_phrases boolean,
    on_chunk text,  -- a search adds these two: all of the above as a condition on `parent_id`,
    chunk_ids bigint[]  -- or, if few chunks pass, as their list
);

alter type ragsql.hit add attribute confidence float8 cascade;

-- The functions that take these go with them.
drop type
ragsql._allowed_chunks, ragsql._conditions, ragsql._entry, ragsql._need, ragsql._pooled_parent,
ragsql._postings_list, ragsql._question, ragsql._ranked_parent, ragsql._request,
ragsql._weighted_terms cascade;

drop function if exists ragsql._chosen_weight;
drop function if exists
ragsql._around, ragsql._document_condition, ragsql._earlier_turns, ragsql._filter_condition,
ragsql._followed_up, ragsql._has_dictionary, ragsql._idfs, ragsql._ingest_progress,
ragsql._is_exact, ragsql._list_documents, ragsql._postings_budget,
ragsql._request_keys, ragsql._search_with, ragsql._visible_candidates, ragsql._wording;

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
    "like" text,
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
    background float8  -- its cosine with a text that has nothing to do with it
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
