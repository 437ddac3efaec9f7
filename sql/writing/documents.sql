-- Storing documents.

create or replace function ragsql._check_names(c ragsql._collections, uri text, title text)
returns void
language plpgsql immutable set search_path from current as $$
begin
    perform
        _require(octet_length(uri) between 1 and 2000 or c.follows is not null,  -- Any key will do.
                 'the uri is missing or too long', 'Use a key of 1 to 2,000 bytes.'),
        _require(coalesce(octet_length(title), 0) <= 1e6, 'the title is over 1 MB',
                 'Pass a shorter one, and put the rest in the content.');
end $$;

create or replace function ragsql._check_text(
    c ragsql._collections, uri text, content text, title text, metadata jsonb
) returns void
language plpgsql immutable set search_path from current as $$
begin
    perform
        _check_names(c, uri, title),
        _require(octet_length(content) <= 20e6, 'the content is null or over 20 MB',
                 'Pass text. Store a longer one in parts, or with: ragsql ingest FILE'),
        _require(jsonb_typeof(metadata) = 'object' and octet_length(metadata::text) <= 1e6,
                 'the metadata is not a JSON object of at most 1 MB',
                 'Pass an object such as ''{"team": "ops"}''.'),
        _require(not (metadata @? 'strict $.**{101}' or metadata @? 'strict $.** ? (
                     @.type() == "number" && @.abs() > 1e308)'),
                 'the metadata has over 100 levels, or a number past 1e308',
                 'Drivers cannot read that back. Store that part as text.');
end $$;

-- A document's owner is its file's path, or else the programs that put documents.
create or replace function ragsql._require_same_owner(
    c ragsql._collections, uri text, file_uri text
) returns void
language plpgsql stable set search_path from current set enable_seqscan = off as $$
declare
    stored record;
begin
    execute format('select id, file_uri from %s where uri = $1', c.documents) into stored using uri;
    if stored.id is not null and stored.file_uri is distinct from file_uri then
        raise exception 'the uri "%" is taken by %', uri,
            coalesce('the file ' || stored.file_uri, 'a document that a program put')
            using errcode = 'unique_violation', hint = 'Use another uri, or delete that document.';
    end if;
end $$;

-- A document's row, before anything has been made of its text. A revision is a new id, and a new
-- document takes its first revision as its own id.
create or replace function ragsql._new_document(
    c ragsql._collections, uri text, title text, metadata jsonb, content text,
    file_uri text default null, modified timestamptz default null, language text default null
) returns ragsql._documents
language plpgsql set search_path from current as $$
declare
    d _documents;
begin
    select uri, title, metadata, content, file_uri, now(), 0, 0, 0
    into d.uri, d.title, d.metadata, d.content, d.file_uri, d.updated_at, d.reader_version,
         d.chunker_version, d.interim;
    d.facets := _facets(uri, file_uri, title, metadata, coalesce(modified, now()), language);
    d.typed := _typed_facets(d.facets);
    d.revision := nextval(c.ids);
    d.id := d.revision;
    return d;
end $$;

-- Stores a document and clears its old chunks. Returns no id if nothing would change.
create or replace function ragsql._put(
    c ragsql._collections,
    uri text,
    title text,
    metadata jsonb,
    content text,
    put_digest bytea default null,
    digest bytea default null,
    file_uri text default null,
    modified timestamptz default null,  -- The file's own time.
    reader_version integer default 0,
    chunker_version integer default 0,
    keep_chunks boolean default false,
    fingerprint bigint default null,
    language text default null,
    out id bigint,
    out revision bigint
)
language plpgsql set search_path from current set enable_seqscan = off set jit = off as $$
declare
    d _documents;
begin
    perform _check_names(c, uri, title);
    if modified is null and not metadata ? 'modified' then  -- A worker's turn is no new write.
        execute format($sql$
            select facets ->> 'modified' from %s
            where uri = $1 and put_digest = $2 and not metadata ? 'modified'
        $sql$, c.documents) into modified using uri, put_digest;
    end if;
    d := _new_document(c, uri, title, metadata, content, file_uri, modified, language);
    select put_digest, digest, reader_version, chunker_version, fingerprint, language
    into d.put_digest, d.digest, d.reader_version, d.chunker_version, d.fingerprint, d.language;
    execute format($sql$
        insert into %1$s as stored select ($1).*
        on conflict (uri, interim) do update
        set (%2$s) = (select %2$s from (select excluded.*) as new),
            fingerprint = coalesce(excluded.fingerprint, stored.fingerprint)
        where stored.file_uri is not distinct from excluded.file_uri
            and (stored.digest = excluded.digest
                 and stored.language is not distinct from excluded.language
                 and stored.reader_version >= excluded.reader_version
                 and stored.chunker_version >= excluded.chunker_version) is not true
        returning id, revision
    $sql$, c.documents,
        'revision, updated_at, title, metadata, facets, typed, content, put_digest, digest, '
        'reader_version, chunker_version, stale_reason, language')
    into id, revision using d;
    if id is null then
        perform _require_same_owner(c, uri, file_uri);
    elsif id <> revision and not keep_chunks then
        execute format('delete from %s where document_id = $1', c.parents) using id;
    end if;
end $$;

-- Stores the documents that a client has read and embedded, given as a JSON array, and keeps the
-- collection on that client's embedder until the transaction ends. Their parents must follow.
-- Their contents come apart, since one may be too long for JSON.
--
-- One with a `job` finishes it. It is left out if a writer has the document, or has replaced it.
create or replace function ragsql._put_documents(
    c ragsql._collections, generation integer, documents jsonb, contents text[]
) returns table (uri text, id bigint, outcome text)
language plpgsql set search_path from current set enable_seqscan = off set jit = off as $$
declare
    given record;
    stored _documents;
begin
    c := _still_writing(c);
    if c.generation <> generation then
        raise exception 'collection "%" has moved to another embedder', c.name
            using errcode = 'serialization_failure', hint = 'Run this again.';
    end if;
    for given in
        select d.*, contents[i] as content
        from jsonb_array_elements(documents) with ordinality as items(item, i),
             jsonb_to_record(item) as d(
                 uri text, title text, metadata jsonb, digest bytea, file_uri text,
                 modified timestamptz, reader_version integer, chunker_version integer, job bigint,
                 language text, stale_reason text)
        order by d.uri collate "C"  -- So two writers can't each hold one that the other wants.
    loop
        stored := null;
        if given.job is not null then
            execute format(
                'select * from %s where uri = $1 and revision = $2 for update skip locked',
                c.documents) into stored using given.uri, given.job;
            continue when stored.id is null;
            execute format('delete from %s where revision = $1', c.jobs) using given.job;
        end if;
        return query
            select given.uri, put.id, case
                when put.id is null then 'unchanged'
                when put.id = put.revision then 'added'
                else 'updated' end
            from _put(
                c, given.uri, given.title,
                given.metadata || coalesce(stored.metadata, '{}'),  -- A client rounds numbers.
                given.content, stored.put_digest, given.digest, given.file_uri, given.modified,
                given.reader_version, given.chunker_version, language => given.language) as put;
        if given.stale_reason is not null then
            execute format('update %s set stale_reason = $2 where id = $1', c.documents)
            using stored.id, given.stale_reason;
        end if;
    end loop;
end $$;

-- Adds parents, given as a JSON array with their chunks inside. Returns the chunks in order. Their
-- documents are read, unless they are given.
create or replace function ragsql._add_parents(
    c ragsql._collections, parents jsonb, documents ragsql._documents[] default null
) returns table (chunk_id bigint, parent_id bigint)
language plpgsql set search_path from current set client_min_messages = warning
set enable_seqscan = off set jit = off set work_mem = '64MB' as $$
begin
    return query execute format($sql$
        with given as materialized (
            select nextval(%1$L) as id, *
            from jsonb_to_recordset($2) as p(
                document_id bigint, position integer, page integer, start_line integer,
                end_line integer, heading text, anchor text, prefix text, content text,
                chunks jsonb)
        ), parent as materialized (
            select given.*, headings, tag, stemmer,
                   case position when 1 then opening else labels end as labels
            from given
            join _labels($1, array(select document_id from given), array(select prefix from given), $3)
                using (document_id, prefix)
            order by id
        ), chunk as materialized (
            select nextval(%1$L) as id, p.document_id, p.id as parent_id, p.labels, k.*,
                   nullif(strpos(p.content, k.content), 0) as start,
                   _tagged(_lexemes(k.content, p.stemmer), p.tag) as words
            from parent as p, jsonb_to_recordset(p.chunks) as k(
                position integer, start_line integer, end_line integer, content text)
        ), new_parents as (
            insert into %2$s (
                id, document_id, position, page, start_line, end_line, heading, anchor, prefix,
                content, lexemes, length)
            select id, document_id, position, page, start_line, end_line, heading, anchor, headings,
                   content, labels || words, _length(labels || words)
            from parent
            join (select parent_id as id, _concat(words order by position) as words
                  from chunk group by 1) as k using (id)
            order by id
        ), new_chunks as (
            insert into %3$s (
                id, document_id, parent_id, position, start_line, end_line, start, size, own_text,
                lexemes, length)
            select id, document_id, parent_id, position, start_line, end_line, start,
                   length(content), case when start is null then content end,
                   labels || words, _length(labels || words)
            from chunk
            returning id, parent_id
        )
        select id, parent_id from new_chunks order by id
    $sql$, c.ids, c.parents, c.chunks) using c, parents, documents;
end $$;

-- The same, with a vector for each chunk and the digest of the text that gave it.
create or replace function ragsql._add_embedded_parents(
    c ragsql._collections, parents jsonb, digests bytea[], embeddings halfvec[]
) returns void
language plpgsql set search_path from current as $$
begin
    execute format($sql$
        insert into %s (chunk_id, parent_id, digest, embedding)
        select * from rows from (_add_parents($1, $2), unnest($3), unnest($4))
    $sql$, c.vectors) using c, parents, digests, embeddings;
end $$;

-- The vectors that a generation has already, of the texts with these digests. A client asks before
-- it embeds, so a role that may not write is stopped before it has paid for that.
create or replace function ragsql._known_vectors(
    c ragsql._collections, generation integer, digests bytea[]
) returns table (digest bytea, embedding bytea)
language plpgsql stable set search_path from current set enable_seqscan = off as $$
begin
    perform _writable(c.name);
    if generation <> c.generation then
        return;
    end if;
    return query execute format($sql$
        select wanted, halfvec_send(v.embedding)
        from unnest($1) as wanted,
             lateral (select embedding from %s where digest = wanted limit 1) as v
    $sql$, c.vectors) using digests;
end $$;

-- Cuts of about 800 characters, between words, that serve until a worker has done better.
create or replace function ragsql._provisional_parents(document_id bigint, content text)
returns jsonb
language sql immutable parallel safe
begin atomic
    with words as (
        select
            w.word[1] as word,
            w.i,
            (sum(length(w.word[1])) over (order by w.i) / 800)::integer + 1 as place
        from
            regexp_matches(content, '\s*\S{1,200}', 'g')  -- noqa: RF03
            with ordinality as w (word, i)
    ),

    cuts as (
        select
            row_number() over (order by words.place) as place,
            btrim(string_agg(words.word, '' order by words.i), E' \t\r\n') as cut
        from words
        group by words.place
    )

    select
        coalesce(jsonb_agg(jsonb_build_object(
            'document_id', document_id, 'position', place, 'prefix', '', 'content', cut,
            'chunks', jsonb_build_array(jsonb_build_object('position', place, 'content', cut))
        )), '[]')
    from cuts;
end;

-- What a write from SQL does about the revision that it replaces, so that a collection with no
-- worker grows only with its live data.
create or replace function ragsql._clear_away(c ragsql._collections, revision bigint) returns void
language plpgsql set search_path from current set enable_seqscan = off as $$
declare
    -- A worker tidies well before these, and so spares the caller the wait.
    writes constant integer := 256;
    removed_share constant float8 := 1;
    one_write_in constant integer := 8;  -- Even looking has a cost.
begin
    if revision is not null then
        execute format($sql$
            delete from %1$s
            where revision = (select revision from %1$s where revision = $1 for update skip locked)
        $sql$, c.jobs) using revision;
    end if;
    -- Under an older snapshot, two writers' tidying would conflict. An app's write must not pay for
    -- it.
    if _is_read_committed() and c.follows is null and hashint8(nextval(c.ids)) % one_write_in = 0 then
        perform _tidy(c, writes, removed_share);
    end if;
end $$;

-- Stores a text, with a job for the worker. Returns the document's id. If it only stands for
-- `parts` until the worker has read those, the `given_digest` is theirs.
create or replace function ragsql._put_text(
    c ragsql._collections, uri text, content text, title text, metadata jsonb,
    is_wanted_at_once boolean default true, fingerprint bigint default null,
    given_digest bytea default null, parts ragsql._part[] default null
) returns bigint
language plpgsql set search_path from current set enable_seqscan = off set jit = off as $$
declare
    d record;
    stored _documents;
    is_same_text boolean;
begin
    perform _check_text(c, uri, content, title, metadata);
    given_digest := coalesce(given_digest, _put_digest(content, title, metadata));
    execute format('select * from %s where uri = $1 and interim = 0 for update', c.documents)
        into stored using uri;
    if stored.put_digest = given_digest and stored.fingerprint is not distinct from fingerprint then
        return stored.id;
    end if;

    -- If the text and its title are the same, its vectors stay, and the worker will find them.
    is_same_text := (stored.content = content and (title is null or title = stored.title)) is true;
    select * into d
    from _put(c, uri, title, metadata, content, given_digest, keep_chunks => is_same_text,
              fingerprint => fingerprint, language => case when is_same_text then stored.language end);
    if not is_same_text and (is_wanted_at_once or stored.id is not null) then
        perform from _add_parents(c, _provisional_parents(
            d.id, case when content ~ '\S' then content else title end));
    end if;
    execute format('insert into %s (revision, document_id, parts) values ($1, $2, $3)', c.jobs)
        using d.revision, d.id, parts;
    perform _clear_away(c, stored.revision);
    return d.id;
end $$;

create or replace function ragsql._wake_workers(number integer) returns void
language plpgsql as $$
begin
    -- A transaction that has sent a notification can't be prepared for a two-phase commit.
    if current_setting('max_prepared_transactions') = '0' then
        perform pg_notify('ragsql', number::text);  -- Any role can listen, so it gives no name.
    end if;
end $$;

create or replace function ragsql._require_unfollowed(c ragsql._collections) returns void
language plpgsql immutable as $$
begin
    if c.follows is not null then
        raise exception 'collection "%" belongs to a table', c.name
            using errcode = 'object_not_in_prerequisite_state',
                  hint = 'Write to that table while it is followed, or to another collection.';
    end if;
end $$;

create or replace function ragsql.put_document(
    uri text,
    content text,
    collection text default 'default',
    title text default null,
    metadata jsonb default null
) returns bigint
language plpgsql set search_path from current as $$
declare
    c _collections := _collection(collection);
begin
    perform _require_unfollowed(c);  -- First, since no grant would help.
    c := _writing(collection);
    perform _wake_workers(c.id);
    return _put_text(c, uri, content, title, coalesce(metadata, '{}'));
end $$;
comment on function ragsql.put_document is
'Adds or replaces a document. It is found by keyword at once, and by meaning after a worker ran.';
