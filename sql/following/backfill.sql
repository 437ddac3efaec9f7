-- Taking in the rows that a table had before it was followed, and then deleting the documents whose
-- rows are gone. Each batch is a transaction that notes how far it came. A write that it races with
-- has left a change, which is applied afterwards.

create or replace function ragsql._require_every_row(c ragsql._collections) returns void
language plpgsql stable set search_path from current as $$
begin
    if not _sees_every_row(c) then
        raise exception 'role "%" can''t see every row of %, so it can''t take them in',
            current_user, _source(c)
            using errcode = 'insufficient_privilege', hint = format(
                'Run the worker as a role that has SELECT on it, and has BYPASSRLS or a policy '
                'USING (true). First run: ragsql grant ROLE -c %s --write', _shell_word(c.name));
    end if;
end $$;

-- Does a batch, and returns how many rows it read. Returns null if there is nothing that this
-- worker can do at present. The caller has called ragsql._writing.
create or replace function ragsql._backfill(c ragsql._collections, size integer) returns integer
language plpgsql set search_path from current set jit = off set lock_timeout = '200ms' as $$
declare
    phase text;
    after text;
    last text;
    r record;
    rows_read integer := 0;
begin
    if not pg_try_advisory_xact_lock(_applier_lock(c)) or _source(c) is null then
        return null;
    end if;
    execute format('select backfill, backfill_after from %s for no key update skip locked',
                   c.upkeep) into phase, after;
    if phase is null then
        return null;
    end if;
    perform _require_every_row(c);

    if phase = 'reading' then
        for r in execute format('select * from %s($1) limit $2', _source_object(c, 'after'))
            using after, size
        loop
            perform _put_row(c, r.uri, r.title, r.metadata, r.content, false);
            last := r.uri;
            rows_read := rows_read + 1;
        end loop;
    else
        for r in execute format($sql$
            select uri, %s as has_row from %s as d
            where $1 is null or uri > $1 order by uri limit $2
        $sql$, _row_test(c, 'd.uri'), c.documents) using after, size * 20  -- It is far quicker.
        loop
            perform _delete(c, r.uri) where not r.has_row;
            last := r.uri;
        end loop;
    end if;

    if last is null then
        phase := case phase when 'reading' then 'pruning' end;
    end if;
    execute format($sql$
        update %s
        set backfill = $1, backfill_after = $2, is_withheld = is_withheld and $1 is not null
    $sql$, c.upkeep) using phase, last;
    return rows_read;
end $$;

-- A worker's step for a followed table: it applies the next changes after an id or, if there are
-- none and it may, does a batch of the backfill.
create or replace function ragsql._take_rows(
    c ragsql._collections, after bigint, size integer, may_backfill boolean,
    out last_change bigint, out has_worked boolean
)
language plpgsql set search_path from current as $$
begin
    c := _writing(c.name);
    last_change := _apply_changes(c, after, size);
    has_worked := last_change is not null;
    if may_backfill and not has_worked then
        has_worked := _backfill(c, size) is not null;
    end if;
end $$;
