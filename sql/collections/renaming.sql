-- Giving a collection another name, or the name of one that it replaces. No table moves, and a
-- search has one snapshot, so it reads one collection or the other.

-- Locks the rows of the collections that have these names. That keeps no search or write waiting.
create or replace function ragsql._claim_names(names text[]) returns void
language plpgsql set search_path from current set lock_timeout = '10s' as $$
begin
    perform _require_owner('rename collections');
    perform from _collections where name = any(names) order by id for update;
end $$;

-- NAME-old, NAME-old-2 and so on. A long name is cut for that, and so may come out as it was.
create or replace function ragsql._retired_names(live_name text) returns text[]
language plpgsql stable set search_path from current as $$
begin
    return array(
        select candidate
        from generate_series(1, (select count(*) + 1 from _collections)) as n,
             concat('-old', '-' || nullif(n, 1)) as ending,
             concat(left(live_name, _longest_name() - length(ending)), ending) as candidate
        where candidate <> live_name order by n);
end $$;

-- Has the turns that quote the `outgoing` collection quote the `incoming` one. A document there is
-- the same if it has the same uri, as after an edit, or else the same text, as after a move. A
-- quote with no such twin is left behind: its turn is withheld, and each later swap tries it again.
-- The `holder` is the collection that the quotes are in: the outgoing one, or one that it replaced.
-- sql/schema.sql has the kinds of quote.
create or replace function ragsql._move_quotes(
    holder ragsql._collections, outgoing ragsql._collections, incoming ragsql._collections
) returns void
language plpgsql set search_path from current set jit = off as $$
begin
    if not exists (
        select from _quotes
        where collection_id = holder.id and not is_lost
            and coalesce(lacked_by, holder.id) = outgoing.id
    ) then
        return;
    end if;
    execute format($sql$
        with quote as materialized (
            select * from _quotes
            where collection_id = $1 and not is_lost and coalesce(lacked_by, $1) = $3
        ), by_uri as materialized (
            select own.id, other.id as twin
            from %1$s as own left join %2$s as other using (uri)
            where own.id in (select document_id from quote)
                or own.id <= (select max(newest) from quote)
        ), twins as materialized (
            select id, twin from by_uri where twin is not null
            union all
            select id, min(other.twin)
            from by_uri join %1$s as own using (id)
            join (select id as twin, md5(content) as digest from %2$s) as other
                on other.digest = md5(own.content)
            where by_uri.twin is null and own.content <> '' group by id
        ), spans as materialized (  -- The shortest run of the new documents that has all the twins.
            select newest, documents, reach, (select count(*) from %2$s where id <= reach) as size
            from (select distinct newest, documents from quote where newest is not null) as q,
                 lateral (select count(*) as kept, coalesce(max(twin), 0) as reach
                          from twins where id <= newest) as found
            where kept = documents
        ), moved as (
            select q.id, t.twin,
                   t.twin is not null or s.reach is not null or q.former ? $2::text as goes,
                   coalesce((q.former -> $2::text -> 0)::bigint, s.reach) as newest,
                   coalesce((q.former -> $2::text -> 1)::bigint, s.size) as documents
            from quote as q
            left join twins as t on t.id = q.document_id
            left join spans as s using (newest, documents)
        ), gone as (
            update _quotes as q
            set collection_id = $2, lacked_by = null, document_id = m.twin, newest = m.newest,
                documents = m.documents, former = case when q.newest is null then '{}' else
                    q.former || jsonb_build_object($1::text, array[q.newest, q.documents]) end
            from moved as m where q.id = m.id and m.goes
        )
        update _quotes set lacked_by = $2 where id in (select id from moved where not goes)
    $sql$, holder.documents, incoming.documents) using holder.id, incoming.id, outgoing.id;
end $$;

-- The `outgoing` collection is always kept as NAME-old, so that one command goes back one swap. It
-- keeps its grants for now, as searches may be reading it.
create or replace function ragsql._swap(
    outgoing ragsql._collections, incoming ragsql._collections, out kept_as text
)
language plpgsql set search_path from current set lock_timeout = '500ms' as $$
declare
    retired constant text[] := _retired_names(outgoing.name);
begin
    perform _require(c.follows is null, format('collection "%s" belongs to a table', c.name),
                     'Change it where it is, with ragsql follow or ragsql collections reembed.')
    from unnest(array[outgoing, incoming]) as c;
    perform _await_sessions('row exclusive'), _hold_writers(outgoing), _hold_writers(incoming);
    -- A writer with an older snapshot now gets a serialization failure: see ragsql._writing.
    execute format(
        'with gone as (delete from %1$s where true returning *) insert into %1$s table gone',
        outgoing.upkeep);

    update _quotes set lacked_by = null
    where collection_id = incoming.id and lacked_by is not null and not is_lost;
    perform _match_grants(outgoing, incoming);
    perform _move_quotes(holder, outgoing, incoming) from _collections as holder
    where id = outgoing.id
        or id in (select collection_id from _quotes where lacked_by = outgoing.id);

    kept_as := retired[1];
    update _collections set name = E'\n' || id where id = incoming.id;  -- No collection's name.
    perform _forget_log(incoming.name) where incoming.name <> kept_as;
    perform _move_name(earlier, (
        select candidate from unnest(retired) with ordinality as each(candidate, n)
        where candidate not in (select name from _collections) order by n limit 1))
    from _collections as earlier where name = kept_as;
    update _collections set name = kept_as, replaced_in = pg_current_xact_id()::xid,
        replaced_at = clock_timestamp()
    where id = outgoing.id;
    update _collections set name = outgoing.name, replaced_in = null, replaced_at = null
    where id = incoming.id;
    perform pg_advisory_xact_lock(_swap_lock());
    if outgoing.model_id is not null and incoming.model_id is null then
        raise warning 'SQL clients now search collection "%" by keywords only', outgoing.name
            using hint = 'If its embedder can run in SQL, run: ragsql collections load-weights '
                         || _shell_word(outgoing.name);
    end if;
end $$;

-- With nothing to replace, what is filed under a collection's name goes with it.
create or replace function ragsql._move_name(c ragsql._collections, new_name text) returns void
language plpgsql set search_path from current as $$
begin
    perform _await_sessions('row exclusive');
    update _collections set name = new_name where id = c.id;
    update _logs set collection = new_name where collection = c.name;
    update _turns set collection = new_name where collection = c.name;
    update _turns set scope = jsonb_set(scope, '{collection}', (
        select jsonb_agg(name order by name collate "C")
        from jsonb_array_elements_text(
            ((scope -> 'collection') - c.name) || to_jsonb(new_name)) as name))
    where jsonb_typeof(scope -> 'collection') = 'array' and scope -> 'collection' ? c.name;
    update _turns set scope = jsonb_set(
        scope #- array['uris', c.name], array['uris', new_name], scope -> 'uris' -> c.name)
    where jsonb_typeof(scope -> 'uris') = 'object' and scope -> 'uris' ? c.name;
end $$;

-- If another collection gave way, this returns its id and the name that it is kept under, and the
-- transaction that did it. ragsql._end_swap must follow once that has committed.
create or replace function ragsql._rename(
    collection text, new_name text, replaces boolean,
    out outgoing_id integer, out kept_as text, out switch text
)
language plpgsql set search_path from current as $$
declare
    c _collections;
    outgoing _collections;
begin
    perform _claim_names(
        array[collection, new_name, case when replaces then (_retired_names(new_name))[1] end]);
    c := _collection(collection);
    perform _check_name(new_name), _require(
        new_name <> c.name, format('collection "%s" has that name already', c.name),
        'Name the collection to rename, and then its new name.');
    select * into outgoing from _collections where name = new_name;
    if not found then
        perform _move_name(c, new_name);
    elsif replaces then
        select outgoing.id, _swap(outgoing, c), pg_current_xact_id()::xid
        into outgoing_id, kept_as, switch;
    else
        raise exception 'collection "%" exists already', new_name
            using errcode = 'duplicate_object',
                  hint = 'To put this one in its place, add --replace. The old one is kept.';
    end if;
    perform _wake_workers(0);  -- A worker that knows no such number lists the collections anew.
end $$;

-- Takes the grants from a collection that has given way, once the transactions that began before
-- the `switch` are over. Their searches would fail without them.
create or replace function ragsql._end_swap(
    outgoing_id integer, kept_as text, live_name text, switch xid, grace interval
) returns void
language plpgsql set search_path from current as $$
declare
    outgoing _collections;
    is_over boolean := true;
begin
    perform _require_owner('rename collections');
    select * into outgoing from _collections where id = outgoing_id;
    if exists (select from _grants(to_regclass(outgoing.documents))) then
        is_over := _outwait(switch, grace);
        -- What a replica is reading can't be seen from here.
        perform pg_sleep_until(statement_timestamp() + grace) from pg_stat_replication limit 1;
    end if;
    perform _claim_names(array[kept_as, live_name]), _await_sessions('row exclusive');
    select * into outgoing from _collections  -- A later swap may have given it a number.
    where id = outgoing_id and name = any(kept_as || _retired_names(live_name)) for update;
    if not found then
        return;  -- It is back already, or gone.
    end if;
    perform _move_quotes(outgoing, outgoing, c)  -- Those of the turns that were under way.
    from _collections as c where name = live_name and follows is null;
    if is_over then
        perform _retire(outgoing);
    else
        raise warning 'collection "%" keeps its grants for now, as an older transaction may read it',
            outgoing.name using hint = 'Once that has ended, a worker of ragsql''s owner takes '
                'them away. If none is running, run: ragsql worker --once';
    end if;
end $$;
