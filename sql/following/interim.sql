-- Making a small write searchable by keyword within the app's own statement.
--
-- The row's new version becomes one more document, an interim one, beside that of its old version,
-- which no longer fits the row and so is hidden. A worker merges the two. So the app's statement
-- only inserts, and reads nothing that another writes: at no isolation level can it wait or
-- conflict. What can fail is done first, in blocks that write nothing and so use no subtransaction
-- id.

-- Why a row can't be stored, if it can't.
create or replace function ragsql._row_fault(c ragsql._collections, r ragsql._change) returns text
language plpgsql stable set search_path from current as $$
begin
    perform _check_text(c, r.uri, r.content, r.title, r.metadata);
    return null;
exception when data_exception or program_limit_exceeded then
    return sqlerrm;
end $$;

-- Stores a row's lasting document. If the row is at fault, it stores an empty one that has failed.
create or replace function ragsql._put_row(
    c ragsql._collections, r ragsql._change, is_wanted_at_once boolean
) returns void
language plpgsql set search_path from current as $$
declare
    fault constant text := _row_fault(c, r);
    d record;
begin
    if octet_length(r.uri) > _longest_key() then
        raise warning 'a key is too long for collection "%", so its row is left out', c.name;
    elsif fault is null then
        perform _put_text(c, r.uri, _row_content(r.title, r.content), r.title, r.metadata,
                          is_wanted_at_once, r.fingerprint);
    else
        perform _delete(c, r.uri);
        select * into d from _put(c, r.uri, null, '{}', '', fingerprint => r.fingerprint);
        execute format($sql$
            insert into %s (revision, document_id, error, tried_at) values ($1, $2, $3, 'infinity')
        $sql$, c.jobs) using d.revision, d.id, fault;
    end if;
end $$;

-- Whether the statement that is running has room for one more row, and if its size is given, takes
-- that room. With a time limit it has less, and none once half of that has passed.
create or replace function ragsql._has_room_for(bytes bigint) returns boolean
language plpgsql as $$
declare
    most_rows constant integer := 100;
    most_bytes constant integer := 250000;
    bytes_per_second constant integer := 50000;  -- Of the limit. A tenth of a slow machine's pace.
    bytes_per_row constant integer := 500;  -- A row costs as much as so many more bytes.
    began constant text := date_part('epoch', statement_timestamp());
    tally text[] := string_to_array(current_setting('ragsql.indexed', true), ' ');
    time_limit interval;
begin
    if tally[1] is distinct from began then
        tally := array[began, '0', '0'];
    end if;
    if tally[2]::integer >= most_rows or bytes is null then
        return tally[2]::integer < most_rows;
    end if;
    bytes := tally[3]::bigint + bytes + bytes_per_row;
    time_limit := nullif(current_setting('statement_timeout'), '0');
    if bytes > least(most_bytes, bytes_per_second * date_part('epoch', time_limit))
        or clock_timestamp() - statement_timestamp() > time_limit / 2
    then
        return false;
    end if;
    perform set_config('ragsql.indexed', concat_ws(' ', began, tally[2]::integer + 1, bytes), true);
    return true;
end $$;

-- A change that leaves the text as it is goes straight into the lasting document, which so stays
-- findable by meaning. That takes a fresh snapshot, and a document that is free and up to date.
create or replace function ragsql._relabel(c ragsql._collections, change ragsql._change)
returns boolean
language plpgsql set search_path from current as $$
declare
    is_free boolean;
begin
    if change.replaces is null or not _is_read_committed() then
        return false;
    end if;
    execute format($sql$
        select true from %1$s
        where uri = $1 and interim = 0 and fingerprint = $2 and content = $3
            and coalesce(title = $4, true) and put_digest is not null
            and not exists (select from %2$s where uri = $1)
            and not exists (select from %2$s where uri is null)
        for update skip locked
    $sql$, c.documents, c.changes) into is_free
    using change.uri, change.replaces, _row_content(change.title, change.content), change.title;
    perform _put_row(c, change, true) where is_free;
    return is_free is true;
end $$;

-- Takes every lock that the function below would wait for, or says that it can't.
create or replace function ragsql._may_index(number integer) returns boolean
language plpgsql set search_path from current as $$
begin
    execute format($sql$
        lock table _readable_collections, only _documents in access share mode nowait;
        lock table _documents_%1$s, _parents_%1$s, _chunks_%1$s, _terms_%1$s, _postings_%1$s,
            _totals_%1$s, _jobs_%1$s, _files_%1$s in row exclusive mode nowait
    $sql$, number);
    return true;
exception when others then
    return false;
end $$;

-- Indexes as many of a trigger's changes as there is room for. Returns those left for a worker.
create or replace function ragsql._index_at_once(number integer, changes ragsql._change[])
returns ragsql._change[]
language plpgsql set search_path from current set enable_seqscan = off set jit = off as $$
declare
    c _collections;
    change _change;
    d _documents;
    documents _documents[];
    interims _documents[];
begin
    begin
        select * into strict c from _collections where id = number;
        foreach change in array changes loop
            continue when change.content is null or octet_length(change.uri) > _longest_key()
                or not _has_room_for(octet_length(change.content)::bigint
                                     + octet_length(concat(change.title, change.metadata)));
            continue when _row_fault(c, change) is not null;
            d := _new_document(c, change.uri, change.title, change.metadata,
                               _row_content(change.title, change.content));
            d.interim := change.id;
            d.fingerprint := change.fingerprint;
            documents := documents || d;
        end loop;
    exception when others then
        return changes;
    end;

    foreach d in array coalesce(documents, '{}') loop
        select * into change from unnest(changes) where id = d.interim;
        if _relabel(c, change) then
            changes := array(select one from unnest(changes) as one where one.id <> change.id);
        else
            interims := interims || d;
        end if;
    end loop;
    if interims is not null then
        execute format('insert into %s select * from unnest($1)', c.documents) using interims;
        perform from _add_parents(c, (
            select coalesce(jsonb_agg(parent), '[]') from unnest(interims),
                   jsonb_array_elements(_provisional_parents(id, content)) as parent), interims);
    end if;
    return changes;
end $$;
