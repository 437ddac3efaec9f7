-- Noticing what no trigger reports. A sweep, which compares the collection with its table, mends
-- it.

-- Triggers for a whole statement are the quickest, but miss a write that goes through another table
-- of a partition tree.
create or replace function ragsql._needs_row_triggers(source regclass) returns boolean
language plpgsql stable as $$
begin
    return exists (select from pg_catalog.pg_class where oid = source and relkind = 'p')
        or exists (select from pg_catalog.pg_inherits where inhrelid = source);
end $$;

-- Whether every write to a table meets a trigger that has this token, in replica mode too.
create or replace function ragsql._has_triggers(c ragsql._collections, source regclass, token text)
returns boolean
language plpgsql stable set search_path from current as $$
begin
    return (
        select string_agg(tgenabled::text, '' order by tgname) filter (where tgrelid = source)
                   = case when _needs_row_triggers(source) then 'AAAA' else 'OORAO' end
               and bool_and(tgenabled = 'A' or tgrelid = source)
        from pg_depend, lateral (select * from pg_trigger where oid = objid offset 0) as t
        where (classid, refclassid) = ('pg_trigger'::regclass, 'pg_proc'::regclass)
            and refobjid = to_regproc(_source_object(c, 'note'))
            and position(convert_to(token, 'utf8') in tgargs) = 1
    ) and not exists (
        select from pg_inherits join pg_class on oid = inhrelid
        where inhparent = source and not relispartition);
end $$;

-- The followed table or a watched one, if writes to it can pass the triggers.
create or replace function ragsql._open_table(c ragsql._collections) returns regclass
language plpgsql stable set search_path from current as $$
begin
    return (
        select relation
        from (select _source(c), c.binding ->> 'token'
              union all
              select relation, _watch_token(c, name) from _read_tables(c.follows) where is_watched
        ) as tables(relation, token)
        where _has_triggers(c, relation, token) is not true limit 1);
end $$;

-- A digest of all that can change rows behind the triggers: a change of the columns or of an enum's
-- labels, a rewrite, a partition that came, went or was emptied, a trigger that was switched off
-- for a while, and the count of writes that a trigger had to miss. It is null if writes may be
-- passing unseen right now. A transaction that has missed one keeps the counter locked until it
-- ends. The stamp of related tables, if there are any, is its second word.
create or replace function ragsql._source_stamp(c ragsql._collections) returns text
language plpgsql set search_path from current as $$
declare
    f constant record := _source_facts(c);
    counter constant regclass := _source_object(c, 'missed');
    missed bigint;
begin
    execute format('select last_value + is_called::integer from %s', counter) into missed;
    if f.fault is not null or f.source is null or _open_table(c) is not null or exists (
        select from pg_locks where relation = counter and mode = 'RowExclusiveLock'
            and database = (select oid from pg_database where datname = current_database())
            and pid is distinct from pg_backend_pid()
    ) then
        return null;
    end if;
    return md5(concat_ws(' ', f.reading, missed, array(
        select (pg_relation_filenode(tgrelid), xmin) from pg_trigger
        where oid = any(array(select _source_triggers(c))) order by oid
    ), array(
        select enumlabel from _source_columns(c) join pg_type as t on t.oid = type
        join pg_enum on enumtypid in (type, typelem, typbasetype) order by pg_enum.oid))
    ) || case when not _is_related(c.follows) then ''
        else ' ' || _related_stamp(c.follows, to_regproc(_source_object(c, 'note')), missed) end;
end $$;

-- The table's files. They are new after TRUNCATE, VACUUM FULL, or a retype that computes values.
create or replace function ragsql._source_files(c ragsql._collections) returns jsonb
language plpgsql stable set search_path from current as $$
begin
    return (select jsonb_agg(distinct pg_relation_filenode(tgrelid)) from pg_trigger
            where oid = any(array(select _source_triggers(c))));
end $$;

-- Notes the table as it is now, so that a search can tell when a migration has changed its values.
create or replace function ragsql._note_reading(c ragsql._collections) returns void
language plpgsql set search_path from current as $$
declare
    f constant record := _source_facts(c);
begin
    execute format('update %s set read_as = $1, stored_as = $2 where true', c.upkeep)
    using f.reading, jsonb_build_object(
        'oids', _oids(c, f.source), 'versions', f.versions, 'files', _source_files(c));
end $$;

-- While writes pass unseen, a worker that goes on running sweeps only now and then.
create or replace function ragsql._is_sweep_due(
    c ragsql._collections, honours_backoff boolean, out is_due boolean
)
language plpgsql set search_path from current as $$
begin
    execute format($sql$
        select case when $1 is not null then $1 is distinct from swept_stamp
                    else not $2 or (swept_at > now() - interval '1 minute') is not true end
        from %s
    $sql$, c.upkeep) into is_due using _source_stamp(c), honours_backoff;
end $$;

-- Whether a closed collection's table has been dropped. After a restore, it may be yet to come.
create or replace function ragsql._is_orphaned(c ragsql._collections) returns boolean
language plpgsql stable set search_path from current as $$
begin
    return (c.binding #>> '{oids,0}')::oid = c.documents::regclass and _source(c) is null
        and not exists (select from pg_class where oid = (c.binding #>> '{oids,1}')::oid);
end $$;

create or replace function ragsql._sweep_hint(c ragsql._collections) returns text
language plpgsql stable set search_path from current as $$
declare
    f constant record := _source_facts(c);
    run constant text := 'run: ragsql worker --once -c ' || _shell_word(c.name);
    tables constant regclass[] := f.source || array(
        select relation from _read_tables(c.follows) where relation <> f.source);
begin
    return (
        select case
            when not bool_or(relrowsecurity) then format(
                'As a role that may read %s, %s',
                case count(*) when 1 then 'it' else 'its tables' end, run)
            when _sees_every_row(c, f) then 'As this role, ' || run
            when not bool_or(relforcerowsecurity) and count(distinct relowner) = 1 then format(
                'As %s, which owns it, %s. To let another role see every row, %s',
                min(relowner)::regrole, run, make_role)
            else 'Run a worker as a role that sees every row. To make one, ' || make_role end
        from pg_class, lateral (
            select format(
                'run: GRANT SELECT ON %s TO ROLE; %s, or give it BYPASSRLS. '
                'Then run: ragsql grant ROLE -c %s --write', array_to_string(tables, ', '),
                string_agg(format('CREATE POLICY indexing ON %s FOR SELECT TO ROLE USING (true)',
                                  oid::regclass), '; '), _shell_word(c.name))
            from pg_class where oid = any(tables) and relrowsecurity) as r(make_role)
        where oid = any(tables) group by make_role);
end $$;

-- The command that follows the table again. That of a closed collection may have been replaced.
create or replace function ragsql._follow_again(c ragsql._collections) returns text
language plpgsql stable set search_path from current as $$
begin
    return 'Follow it again: ' || _follow_command(c, coalesce(_source(c), _namesake(c), (
        select oid from pg_class
        where oid = (c.binding #>> '{oids,1}')::oid and c.binding -> 'oids' = _oids(c, oid))));
end $$;

-- What keeps a collection from being in step with its table, if anything does.
create or replace function ragsql._source_problem(
    c ragsql._collections, out problem text, out fix text, out is_error boolean
)
language plpgsql set search_path from current as $$
declare
    f constant record := _source_facts(c);
    is_reading boolean;
    has_changes boolean;
begin
    if c.follows is null then
        return;
    end if;
    execute format('select backfill is not null, exists (table %s) from %s',
                   _source_object(c, 'backlog'), c.upkeep) into is_reading, has_changes;
    is_error := false;
    if f.source is null then
        select 'it follows no table any more, so it is closed', _follow_again(c) into problem, fix;
    elsif f.fault is not null then
        select f.fault, f.fix, true into problem, fix, is_error;
    elsif _open_table(c) is not null then
        select format('writes to %s can pass its triggers', _open_table(c)), _follow_again(c), true
        into problem, fix, is_error;
    elsif is_reading then
        select format('rows of %s are still to be read', f.source), _sweep_hint(c) into problem, fix;
    elsif _is_sweep_due(c, false) then
        problem := format('%s may have changed in ways that no trigger reports, and such rows are '
                          'hidden until they are read again', f.source);
        fix := _sweep_hint(c);
    elsif has_changes and _is_related(c.follows) and has_table_privilege(c.documents, 'insert')
        and not _sees_every_row(c, f)
    then
        problem := 'writes wait for a worker that sees every row of the tables that it reads';
        fix := _sweep_hint(c);
    end if;
end $$;

create or replace function ragsql._warn_of_problem(c ragsql._collections) returns void
language plpgsql set search_path from current as $$
declare
    p constant record := _source_problem(c);
begin
    if p.problem is not null then
        raise warning 'collection "%": %', c.name, p.problem using hint = p.fix;
    end if;
end $$;

-- A query for the uris of `rows`, with the documents that they give at `present`. One `differs` if
-- its stored document is not the same, and no change will see to that.
create or replace function ragsql._compared_sql(c ragsql._collections, rows text) returns text
language plpgsql stable set search_path from current as $$
begin
    return format($sql$
        select *, (present).fingerprint is not null and octet_length(uri) <= _longest_key()
            and not exists (
                select from %s
                where uri = r.uri and interim = 0 and fingerprint = (present).fingerprint
                    and coalesce(put_digest = _row_digest(present), true) offset 0
            ) and not exists (
                select from %s where uri = r.uri and watched is null offset 0
            ) as differs
        from (%s offset 0) as r(uri, present)
    $sql$, c.documents, c.changes, case
        when _is_computed(c) then format(
            'select uri, (select row(one.*)::_change from (%s) as one) '
            'from (select %s as uri from %s as t) as u',
            _present_sql(c, 'u.uri'), (_row_sql(c, c.follows)).uri, rows)
        else format('select uri, row(one.*)::_change from (%s) as one',
                    _documents_sql(c, c.follows, rows)) end);
end $$;

-- How many rows and documents differ, among the rows that the role sees.
create or replace function ragsql._differences(c ragsql._collections, out differences bigint)
language plpgsql stable set search_path from current set jit = off as $$
declare
    f constant record := _source_facts(c);
begin
    if f.may_read and f.fault is null then
        execute format($sql$
            select count(*) from (
                select uri from (%s) as r where differs
                union
                select uri from %s as d
                where $1 and not (%s) and not exists (select from %s where uri = d.uri)
            ) as differing
            where not exists (select from %4$s where uri is null or watched is not null)
        $sql$, _compared_sql(c, f.source::text), c.documents, _kept_test(c), c.changes)
        into differences using _sees_every_row(c, f);
    end if;
exception when undefined_object or invalid_text_representation then
    if _sees_every_row(c, f) then
        raise;
    end if;
    differences := 0;  -- A policy needs a setting, and without it the role sees no row.
end $$;
