-- A sweep makes a collection equal to its table. It reads the rows and stores those that differ,
-- and then deletes the documents that are true of no row. The first one takes in the rows that the
-- table had already. Each batch is a transaction that notes how far it came. A write that it races
-- with has left a change, which is applied afterwards.
--
-- While a fault keeps rows from being read, a sweep only deletes the documents whose keys are gone.

create or replace function ragsql._begin_sweep(c ragsql._collections) returns void
language plpgsql set search_path from current as $$
begin
    execute format($sql$
        delete from %1$s where true;
        insert into %1$s (stamp) values ($1);
        update %2$s set backfill = 'reading' where true
    $sql$, _source_object(c, 'bookmark'), c.upkeep)
    using _source_stamp(c);
    perform _note_reading(c);
end $$;

-- Stores up to `size` of the rows after a uri. Returns the last that it looked at.
create or replace function ragsql._read_rows(c ragsql._collections, after text, size integer)
returns text
language plpgsql set search_path from current set jit = off as $$
declare
    key constant record := _key_sql(c, '$1');
    last text;
    r record;
begin
    perform set_config(
        'search_path', concat_ws(', ', current_setting('search_path'), key.schemas), true);
    for r in execute _compared_sql(c, format(
        '(select * from %s as t where $1 is null or (%s) > (%s) order by %2$s limit $2)',
        _source(c), key.columns, key.values)) using after, size * 20  -- Comparing is far quicker.
    loop
        last := r.uri;
        continue when not r.differs;
        perform _put_row(c, r.present, is_wanted_at_once => false);
        size := size - 1;
        exit when size = 0;
    end loop;
    return last;
end $$;

-- The same for the documents that have no row.
create or replace function ragsql._prune_rows(c ragsql._collections, after text, size integer)
returns text
language plpgsql set search_path from current set jit = off as $$
declare
    has_row constant text := case when (_source_facts(c)).fault is null then _kept_test(c)
        else format('exists (select from %s as t where %s offset 0)',
                    _source(c), (_key_sql(c, 'd.uri')).equal) end;
    last text;
    r record;
begin
    for r in execute format($sql$
        select uri, %s or exists (select from %s where uri = d.uri offset 0) as is_kept
        from %s as d where ($1 is null or uri > $1) and interim = 0 order by uri limit $2
    $sql$, has_row, c.changes, c.documents) using after, size * 20
    loop
        perform _delete(c, r.uri) where not r.is_kept;
        last := r.uri;
    end loop;
    return last;
end $$;

-- Does a batch of the sweep that is under way, or that `may_begin`. Returns null if there is none,
-- and else whether it goes on.
create or replace function ragsql._sweep(
    c ragsql._collections, size integer, may_begin boolean, honours_backoff boolean
) returns boolean
language plpgsql set search_path from current as $$
declare
    f constant record := _source_facts(c);
    bookmark constant text := _source_object(c, 'bookmark');
    phase text;
    is_outdated boolean;
    after text;
    is_truncated boolean;
begin
    if not f.has_key then
        return null;
    end if;
    execute format('select backfill, read_as is distinct from $1 or not exists (table %s) from %s',
                   bookmark, c.upkeep) into phase, is_outdated using f.reading;
    if not _sees_every_row(c, f) then
        if phase is not null and f.fault is null then
            raise exception 'role "%" can''t see every row of %, so it can''t take them in',
                current_user, f.source
                using errcode = 'insufficient_privilege', hint = _sweep_hint(c);
        end if;
        return null;
    elsif phase is null and not (may_begin and _is_sweep_due(c, honours_backoff)) then
        return null;
    end if;

    -- From here on the table can be neither emptied nor altered.
    execute format('select from %s limit 0', f.source);
    execute format('select exists (select from %s where uri is null)', c.changes) into is_truncated;
    if is_truncated or (_source_facts(c)).reading is distinct from f.reading then
        return true;
    elsif phase is null or is_outdated then
        perform _begin_sweep(c);
        phase := 'reading';
    end if;

    execute format('select after from %s', bookmark) into after;
    after := case when phase = 'pruning' then _prune_rows(c, after, size)
                  when f.fault is null then _read_rows(c, after, size) end;
    execute format('update %s set after = $1 where true', bookmark) using after;
    if after is null and phase = 'reading' then
        execute format($sql$ update %s set backfill = 'pruning' where true $sql$, c.upkeep);
    elsif after is null then
        execute format($sql$
            with done as (delete from %s where true returning stamp)
            update %s set backfill = null, swept_stamp = (table done), swept_at = now() where true
        $sql$, bookmark, c.upkeep);
        perform _rebind(c.id);
        return false;
    end if;
    return true;
end $$;

-- One worker at a time applies a collection's changes, or reads its table.
create or replace function ragsql._applier_lock(c ragsql._collections) returns bigint
language sql stable
return (c.changes::regclass::oid::bigint << 32) + 1;

-- A worker's step for a followed table: it applies the next changes or, if there are none and it
-- may, does a batch of a sweep. It begins no sweep if it `has_swept` in this pass.
create or replace function ragsql._take_rows(
    c ragsql._collections, size integer, may_sweep boolean, honours_backoff boolean,
    inout has_swept boolean, out has_worked boolean
)
language plpgsql set search_path from current as $$
declare
    goes_on boolean;
begin
    has_worked := false;
    if not pg_try_advisory_xact_lock(_applier_lock(c)) then
        return;
    end if;
    perform _rebind(c.id);
    c := _still_writing(c);
    has_worked := _clear(c, size * 8);
    has_worked := has_worked or case when _is_related(c.follows) then _apply_related(c, size)
                                     else _apply_changes(c, size) end;
    if may_sweep and not has_worked then
        goes_on := _sweep(c, size, not has_swept, honours_backoff);
        has_worked := goes_on is not null;
        has_swept := has_swept or goes_on is false;
    end if;
end $$;
