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
    if r.fault is null then
        perform _check_text(c, r.uri, r.content, r.title, r.metadata);
    end if;
    return r.fault;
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
    most_characters constant integer := 5000000;  -- So many never pass the limit of 20 MB.
    parts _part[];
    content text := r.content;
    d record;
begin
    if octet_length(r.uri) > _longest_key() then
        raise warning 'a key is too long for collection "%", so its row is left out', c.name;
    elsif fault is null then
        parts := _row_parts(r);
        if parts is not null then  -- What has been read of the same parts stays meanwhile.
            execute format(
                'select content from %s where uri = $1 and interim = 0 '
                'and put_digest = _put_digest($2, title, metadata)', c.documents
            ) into content using r.uri, _row_text(r);
            content := coalesce(content, left(_rough_text(parts), most_characters));
        end if;
        perform _put_text(c, r.uri, _row_content(r.title, content), r.title, r.metadata,
                          is_wanted_at_once, r.fingerprint, _row_digest(r), parts);
    else
        perform _delete(c, r.uri);
        select * into d
        from _put(c, r.uri, null, '{}', '', _row_digest(r), fingerprint => r.fingerprint);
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
        where uri = $1 and interim = 0 and fingerprint = $2 and ($4 is null or title = $4)
            and (put_digest = _put_digest($3, title, metadata)
                 or content = $3 and put_digest is not null)
            and not exists (select from %2$s where uri = $1)
            and not exists (select from %2$s where uri is null)
        for update skip locked
    $sql$, c.documents, c.changes) into is_free
    using change.uri, change.replaces, _row_text(change), change.title;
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

create or replace function ragsql._change_size(change ragsql._change) returns bigint
language sql stable
return octet_length((change).content) + ragsql._parts_size((change).parts)
+ octet_length(concat((change).title, (change).metadata));

-- For a layout that reads other tables: the documents that changes name, as many as there is room
-- for. They are read in a block that is then undone, which frees its locks.
--
-- A serializable transaction reads nothing, since any read can make it or another fail.
create or replace function ragsql._read_at_once(c ragsql._collections, changes ragsql._change[])
returns ragsql._change[]
language plpgsql set search_path from current set lock_timeout = '1ms' as $$
declare
    most_documents constant integer := 100;
    time_limit constant interval := nullif(current_setting('statement_timeout'), '0');
    named _change[] := array(
        select one from unnest(changes) as one where watched is null and fingerprint is not null);
    change _change;
    present _change;
    read _change[] := '{}';
    tally text;
begin
    if current_setting('transaction_isolation') = 'serializable'
        or clock_timestamp() - statement_timestamp() > time_limit / 2
    then
        return read;
    end if;
    begin
        if (changes[1]).watched is not null then
            for change.uri in select _touched_uris(
                c, (changes[1]).watched, array(select metadata from unnest(changes)),
                most_documents + 1
            ) loop
                change.id := nextval(c.ids);
                change.fingerprint := _unknown();
                named := named || change;
            end loop;
        end if;
        foreach change in array named loop
            exit when cardinality(named) > most_documents;
            execute _present_sql(c, '$1') into present using change.uri;
            exit when not _has_room_for(coalesce(_change_size(present), 0));
            present.id := change.id;
            present.replaces := case when change.fingerprint = _unknown() then present.fingerprint
                                     else change.replaces end;
            read := read || present;
        end loop;
        tally := current_setting('ragsql.indexed', true);
        raise using errcode = 'no_data_found';
    exception
        when query_canceled then  -- The statement must not time out for the sake of this.
            if (clock_timestamp() - statement_timestamp() >= time_limit) is not true then
                raise;
            end if;
        when others then null;
    end;
    perform set_config('ragsql.indexed', tally, true) where tally is not null;
    return read;
end $$;

-- Indexes as many of a trigger's changes as there is room for. Returns those left for a worker.
create or replace function ragsql._index_at_once(number integer, changes ragsql._change[])
returns ragsql._change[]
language plpgsql set search_path from current set enable_seqscan = off set jit = off as $$
declare
    c _collections;
    is_related boolean;
    ready _change[] := changes;
    change _change;
    d _documents;
    documents _documents[];
    interims _documents[];
    is_relabelled boolean;
begin
    begin
        select * into strict c from _collections where id = number;
        is_related := _is_related(c.follows);
        if is_related then
            ready := _read_at_once(c, changes);
        end if;
        foreach change in array ready loop
            continue when change.content is null or octet_length(change.uri) > _longest_key();
            continue when not is_related and not _has_room_for(_change_size(change));
            continue when _row_fault(c, change) is not null;
            d := _new_document(c, change.uri, change.title, change.metadata, _row_content(
                change.title, coalesce(_rough_text(_row_parts(change)), change.content)));
            d.interim := change.id;
            d.fingerprint := change.fingerprint;
            d.put_digest := case when _is_computed(c) then _row_digest(change) end;
            documents := documents || d;
        end loop;
    exception when others then
        return changes;
    end;

    foreach d in array coalesce(documents, '{}') loop
        select * into change from unnest(ready) where id = d.interim;
        is_relabelled := _relabel(c, change);
        if not is_relabelled then
            interims := interims || d;
        end if;
        if is_relabelled or is_related then
            changes := array(select one from unnest(changes) as one where one.id <> change.id);
        end if;
        if is_related then  -- A concurrent write may have changed it too, so a worker must look.
            select null, null, null, null,
                   case when is_relabelled then _unknown() else d.fingerprint end
            into change.title, change.metadata, change.content, change.parts, change.fingerprint;
            changes := changes || change;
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
