-- A worker's side of the changes that triggers have noted.

-- Does a batch of what a TRUNCATE, or a drop of the table, left. Returns whether there was any.
create or replace function ragsql._clear(c ragsql._collections, size integer) returns boolean
language plpgsql set search_path from current set jit = off as $$
declare
    is_orphaned constant boolean := _is_orphaned(c);
    before bigint;
    stamp text;
    cleared bigint;
begin
    execute format('select id, content from %s where uri is null order by id desc limit 1', c.changes)
        into before, stamp;
    if is_orphaned then
        before := (c.id + 1) * _ids_per_collection();
    elsif before is null then
        return false;
    end if;
    execute format($sql$
        delete from %1$s where id = any(array(select id from %1$s where interim < $1 limit $2))
    $sql$, c.documents) using before, size;
    get diagnostics cleared = row_count;
    if cleared < size then
        execute format($sql$
            delete from %s where id <= $1;
            delete from %s where revision < $1;
            delete from %s where true;
            update %s set backfill = null, swept_stamp = $2
            where backfill is not null or $2 is not null
        $sql$, c.changes, c.jobs, _source_object(c, 'bookmark'), c.upkeep) using before, stamp;
        perform _note_reading(c) where stamp = _source_stamp(c);
    end if;
    return cleared > 0 or not is_orphaned;
end $$;

-- A query for each uri's changes, and the row that they leave, in one snapshot.
--
-- Triggers don't always fire in the order of the writes: an app's own trigger may write to the row
-- first, and deferrable keys may trade places. So the versions are counted in and out, and the one
-- that is left over is the row. If all cancel out, the row is as its lasting document has it. A
-- role that sees every row just looks.
--
-- Where documents take more than their row to make, one must look. If a fault prevents that, they
-- go.
create or replace function ragsql._outcomes_sql(c ragsql._collections) returns text
language plpgsql stable set search_path from current as $$
declare
    f constant record := _source_facts(c);
begin
    return format($sql$
        select g.ids, g.was_deleted, lasting.fingerprint as stored,
               (o.id, u.uri, o.title, o.metadata, o.content, null, o.fingerprint, o.parts, null,
                o.fault)::_change as present
        from (select distinct uri
              from (select uri from %1$s where watched is null order by id limit $1) as first) as u
        left join lateral (
            select fingerprint from %2$s where uri = u.uri and interim = 0 offset 0
        ) as lasting on true, lateral (
            select array_agg(id) as ids, bool_or(fingerprint is null) as was_deleted
            from %1$s where uri = u.uri and watched is null
        ) as g, lateral (
            select array_agg(version) filter (where net > 0) as left_over,
                   bool_and(net = 0) as is_undone
            from (select version, sum(step) as net
                  from %1$s, lateral (values (fingerprint, 1), (replaces, -1)) as v(version, step)
                  where uri = u.uri and version is not null group by version) as counted
        ) as n
        left join lateral (%3$s) as o on true
        where not exists (select from %1$s where uri is null)
        order by g.ids[1]
    $sql$, c.changes, c.documents, case
        when _sees_every_row(c, f) and f.fault is null then _present_sql(c, 'u.uri')
        when _is_related(c.follows) then format('select * from %s where false', c.changes)
        else format($sql$
            select * from %s
            where uri = u.uri and (fingerprint = any(n.left_over)
                                   or n.is_undone and fingerprint = lasting.fingerprint)
            order by id desc limit 1
        $sql$, c.changes) end);
end $$;

-- Merges the next changes, and their interim documents, into the lasting ones. Returns whether
-- there were any. A key that was deleted may be another row's now, so nothing of its document is
-- kept.
create or replace function ragsql._apply_changes(c ragsql._collections, size integer)
returns boolean
language plpgsql set search_path from current set enable_seqscan = off set jit = off as $$
declare
    ids bigint[];
    outcome record;
    r _change;
begin
    for outcome in execute _outcomes_sql(c) using size loop
        r := outcome.present;
        if r.fingerprint is null or outcome.was_deleted and outcome.stored <> r.fingerprint then
            execute format($sql$
                with gone as (
                    delete from %1$s where uri = $1 and (interim = 0 or interim = any($2))
                    returning revision)
                delete from %2$s where revision = any(array(  -- A job may hold the row's text.
                    select revision from %2$s where revision = any(array(table gone))
                    for update skip locked))
            $sql$, c.documents, c.jobs) using r.uri, outcome.ids;
        elsif outcome.stored is null then  -- A new row's document keeps its id and its chunks.
            execute format($sql$
                update %1$s set interim = 0, put_digest = null
                where uri = $1 and interim = (
                    select max(interim) from %1$s
                    where uri = $1 and interim = any($2) and fingerprint = $3 having not exists (
                        select from %1$s where uri = $1 and interim = 0))
            $sql$, c.documents) using r.uri, outcome.ids, r.fingerprint;
        end if;
        perform _put_row(c, r, true) where r.fingerprint is not null;
        ids := ids || outcome.ids;
    end loop;
    execute format($sql$
        with applied as (delete from %s where id = any($1) returning id, uri)
        delete from %s as d using applied where d.uri = applied.uri and d.interim = applied.id
    $sql$, c.changes, c.documents) using ids;
    return ids is not null;
end $$;

-- The same for a layout that reads other tables. That takes a role which sees them whole, unless
-- none could read them. Its locks are taken together, so that it is in no deadlock with a
-- migration.
create or replace function ragsql._apply_related(c ragsql._collections, size integer)
returns boolean
language plpgsql set search_path from current as $$
declare
    f constant record := _source_facts(c);
    has_worked boolean;
begin
    if f.source is not null and f.fault is null then
        if not _sees_every_row(c, f) then
            return false;
        end if;
        perform _lock_tables(array(
            select t from unnest(f.source || array(select relation from _read_tables(c.follows))) as t
            where has_table_privilege(t, 'select')), 'access share');
    end if;
    has_worked := _name_touched(c, size);
    has_worked := has_worked or _apply_changes(c, size);
    if has_worked then  -- A migration may have come before the locks.
        perform _call_for_sweep(c) from _source_facts(c) as later
        where coalesce(f.fault, later.fault) is not null or not _sees_every_row(c, later);
    end if;
    return has_worked;
end $$;
