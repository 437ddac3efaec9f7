-- The triggers on a followed table, and on those that it watches.
--
-- A trigger copies what changed into the collection's changes. If it can't, because they are locked
-- or a column is gone, it counts a miss and lets the write through, and a worker sweeps the table.

-- A query for the changes that a write made, given relations with its old and its new rows. Those
-- are paired in order. Any pairing would do, since a worker only counts versions in and out. If a
-- document takes more than its row to make, they hold no text.
create or replace function ragsql._changes_sql(c ragsql._collections, olds text, news text)
returns text
language plpgsql stable set search_path from current as $$
declare
    r record := _row_sql(c, c.follows);
    if_kept text := '%s';
    gone text;
    come text;
begin
    if _is_related(c.follows) then
        select 'null::text', 'null::jsonb', 'null::text', 'null::_part[]', ''
        into r.title, r.metadata, r.content, r.parts, r.joined;
    elsif r.kept is not null then
        if_kept := format('case when %s then %%s end', r.kept);
    end if;
    gone := format('select %s as uri, %s as fingerprint', r.uri, format(if_kept, r.fingerprint));
    come := format('%s, %s as title, %s as metadata, %s as content, %s as parts', gone,
                   format(if_kept, r.title), format(if_kept, r.metadata), format(if_kept, r.content),
                   format(if_kept, r.parts));
    return format($sql$
        select nextval(%L), *, null::text as watched, null::text as fault
        from (%s) as change(uri, title, metadata, content, replaces, fingerprint, parts)
    $sql$, c.ids, case
        when olds is null then format($sql$
            select uri, title, metadata, content, null::bigint, fingerprint, parts
            from (%s from %s as t %s) as n
        $sql$, come, news, r.joined)
        when news is null then format($sql$
            select uri, null::text, null::jsonb, null::text, fingerprint, null::bigint, null::_part[]
            from (%s from %s as t %s) as o
        $sql$, gone, olds, r.joined)
        else format($sql$
            select change.*
            from (select row_number() over () as "ragsql.place", %1$s from %2$s as t) as olds
            full join (select row_number() over () as "ragsql.place", %1$s from %3$s as t) as news
                using ("ragsql.place"),
            lateral (
                select * from (%4$s from (select olds.*) as t %6$s) as o,
                              (%5$s from (select news.*) as t %6$s) as n
                where record_image_ne(olds.*, news.*) offset 0
            ) as pair(old_uri, replaces, uri, fingerprint, title, metadata, content, parts),
            lateral (
                select pair.uri, pair.title, pair.metadata, pair.content,
                       case pair.old_uri when pair.uri then pair.replaces end, pair.fingerprint,
                       pair.parts
                union all
                select pair.old_uri, null, null, null, pair.replaces, null, null
                where pair.old_uri <> pair.uri
            ) as change
        $sql$, array_to_string(r.columns, ', '), olds, news, gone, come, r.joined) end);
end $$;

-- The same for the write that a trigger has met, by the table as it is now. The rows of a row's
-- trigger are $1 and $2. A TRUNCATE is a change with no uri, which holds the emptied table's stamp.
create or replace function ragsql._write_sql(
    number integer, operation text, level text, watch jsonb
) returns text
language plpgsql set search_path from current as $$
declare
    olds constant text := case when operation <> 'INSERT'
        then case level when 'ROW' then '(select ($1).*)' else 'olds' end end;
    news constant text := case when operation <> 'DELETE'
        then case level when 'ROW' then '(select ($2).*)' else 'news' end end;
    c _collections;
    f record;
begin
    select * into strict c from _collections where id = number;
    if watch is not null then
        return _watched_sql(watch, c.ids, olds, news);
    elsif operation = 'TRUNCATE' then
        return format('select nextval(%L), null::text, null::text, null::jsonb, %L::text, '
                      'null::bigint, null::bigint, null::_part[], null::text, null::text',
                      c.ids, _source_stamp(c));
    end if;
    f := _source_facts(c);
    perform _require(f.source is not null and f.fault is null, f.fault, f.fix);
    return _changes_sql(c, olds, news);
end $$;

-- The test that the SQL which was written for the table still holds. It names the table, so that
-- its plan is made anew, and asks _is_bound_N again, when that changes.
create or replace function ragsql._bound_test(c ragsql._collections) returns text
language sql stable
return format(
    '%s() and not exists (select from only %s where false)',
    ragsql._source_object(c, 'is_bound'), ragsql._qualified(ragsql._source(c))
);

-- Writing and planning a query takes a millisecond, so the triggers' function holds ready what must
-- be quicker: the change of a single row, and seeing that an update was of other columns.
create or replace function ragsql._short_cuts(c ragsql._collections) returns text
language plpgsql stable set search_path from current as $$
declare
    is_bound constant text := _bound_test(c);
    columns constant text[] := (_row_sql(c, c.follows)).columns;
    checksum text := '0';
    field text;
begin
    foreach field in array columns loop
        checksum := format(
            'hashtextextended(concat(%1$s) collate "C", %2$s # num_nulls(%1$s))', field, checksum);
    end loop;
    return format($body$
        if tg_level = 'STATEMENT' and tg_op = 'UPDATE' then
            if %1$s and not exists (  -- With several rows, this stops at the second pair.
                select from (select %4$s from olds as t) as o, (select %4$s from news as t) as n
                where record_image_ne(o.*, n.*)
            ) then
                return null;
            elsif %1$s and (select bit_xor(%2$s) from olds as t)
                is not distinct from (select bit_xor(%2$s) from news as t)
            then
                return null;
            end if;
        end if;
        case tg_level || ' ' || tg_op %3$s else end case;
    $body$, is_bound, checksum, (
        select string_agg(format($body$
            when %L then
                select array(select found::_change from (%s) as found) into changes where %s;
        $body$, write, _changes_sql(c, olds, news), concat_ws(' and ', is_bound, case
            when write ^@ 'STATEMENT'
                then format('not exists (table %s offset 1)', coalesce(olds, news)) end)), '')
        from (values
            ('ROW INSERT', null, '(select new.*)'),
            ('ROW UPDATE', '(select old.*)', '(select new.*)'),
            ('ROW DELETE', '(select old.*)', null),
            ('STATEMENT INSERT', null, 'news'),
            ('STATEMENT UPDATE', 'olds', 'news'),
            ('STATEMENT DELETE', 'olds', null)
        ) as writes(write, olds, news)
    ), array_to_string(columns, ', '));
end $$;

create or replace function ragsql._trigger_body(c ragsql._collections, short_cuts text) returns text
language plpgsql stable set search_path from current as $$
begin
    return format($body$
        #variable_conflict use_column
        declare
            most_rows constant integer := 200;
            most_bytes constant integer := 30000000;
            is_replica constant boolean := current_setting('session_replication_role') = 'replica';
            watch constant jsonb := %6$L::jsonb -> tg_argv[0];
            changes _change[];
            change _change;
            query text;
            bytes bigint := 0;
        begin
            if tg_argv[0] is distinct from %5$L and watch is null then
                return null;  -- It came with a dump of another database's table.
            elsif tg_op = 'TRUNCATE' and watch is not null then
                perform _wake_workers(%1$s);  -- The stamp tells of it.
                return null;
            elsif is_replica then
                if exists (select from pg_subscription_rel where srrelid = to_regclass(%3$L)) then
                    return null;  -- A subscriber that is sent the collection gets its changes too.
                end if;
            elsif tg_nargs > 1 then
                return null;  -- ENABLE TRIGGER ALL has switched on the trigger for replica mode.
            end if;
            begin
                if watch is null then
                    %2$s
                end if;
            exception when others then
                null;  -- The table has another shape now.
            end;
            if changes = '{}' then
                return null;
            end if;

            begin
                lock table %3$s in row exclusive mode nowait;
                if changes is null then
                    lock table _collections in access share mode nowait;
                    query := _write_sql(%1$s, tg_op, tg_level, watch);
                    changes := '{}';
                    for change in execute query using old, new loop
                        changes := changes || change;
                        bytes := bytes + coalesce(octet_length(change.content), 0)
                            + _parts_size(change.parts);
                        exit when cardinality(changes) > most_rows or bytes > most_bytes;
                    end loop;
                    if changes = '{}' then
                        return null;
                    elsif cardinality(changes) > most_rows or bytes > most_bytes then
                        execute 'insert into %3$s ' || query using old, new;
                        changes := '{}';
                    end if;
                end if;
            exception when others then
                perform nextval(%4$L), _wake_workers(%1$s);
                return null;
            end;

            if not is_replica and (tg_op in ('INSERT', 'UPDATE') or watch is not null)
                and changes <> '{}'
                and _has_room_for(null) and _may_index(%1$s)
            then
                changes := _index_at_once(%1$s, changes);
            end if;
            insert into %3$s select * from unnest(changes);
            perform _wake_workers(%1$s);
            return null;
        end
    $body$, c.id, short_cuts, c.changes, _source_object(c, 'missed'), c.binding ->> 'token',
        c.binding -> 'watches');
end $$;

-- The triggers' function runs as ragsql's owner, so that the app's writers need no grant.
create or replace function ragsql._create_trigger_function(c ragsql._collections, body text)
returns void
language plpgsql set search_path from current as $$
declare
    note constant text := _source_object(c, 'note');
begin
    execute format($sql$
        create or replace function %1$s() returns trigger language plpgsql security definer
        set search_path from current set jit = off set extra_float_digits = 1 %4$s as %2$L;
        alter function %1$s owner to %3$s
    $sql$, note, body, _owner(), case when c.follows ? 'compiled' then _steady_settings() end);
    -- Whoever may call it could put it on a table of their own.
    execute format('revoke all on function %s from %s', note, (
        select concat_ws(', ', 'public', string_agg(acl.grantee::regrole::text, ', '))
        from pg_proc, aclexplode(proacl) as acl
        where oid = note::regproc and acl.grantee not in (0, proowner)));
end $$;

-- Logical replication fires only a row's triggers, so in replica mode one of those stands in.
create or replace function ragsql._create_triggers(
    c ragsql._collections, source regclass, prefix text, token text
) returns void
language plpgsql set search_path from current as $$
declare
    by_row constant boolean := _needs_row_triggers(source);
    name text;
    t record;
begin
    for t in select * from (values
        ('insert', 'insert', 'referencing new table news'),
        ('update', 'update', 'referencing old table olds new table news'),
        ('delete', 'delete', 'referencing old table olds'),
        ('truncate', 'truncate', ''),
        ('replica', 'insert or update or delete', 'for each row')
    ) as v(kind, events, manner)
    loop
        name := format('ragsql_%s_%s%s', c.id, prefix, t.kind);
        if by_row and t.kind = 'replica' then
            execute format('drop trigger if exists %s on %s', name, source);
            continue;
        end if;
        execute format(
            'create or replace trigger %1$s after %2$s on %3$s %4$s execute function %5$s(%6$s);
             alter table %3$s enable %7$s trigger %1$s',
            name, t.events, source,
            case when by_row and t.kind <> 'truncate' then 'for each row' else t.manner end,
            _source_object(c, 'note'),
            quote_literal(token) || case t.kind when 'replica' then ', replica' else '' end,
            case when t.kind = 'replica' then 'replica'
                 when by_row or t.kind = 'truncate' then 'always' end);
    end loop;
end $$;
