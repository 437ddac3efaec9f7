-- The turns of the current role's chats. The table's owner bypasses row-level security, so each
-- function names the role itself.

-- An app that serves many people through one role keeps their sessions apart with this setting.
create or replace function ragsql._session_owner() returns name
language plpgsql stable set search_path from current as $$
declare
    app_user constant text := nullif(current_setting('ragsql.app_user', true), '');
    owner constant text := current_user || coalesce(
        '/' || left(encode(sha256(convert_to(app_user, 'utf8')), 'hex'), 24), '');
begin
    perform _require(octet_length(owner) <= 63, 'this role''s name is too long for ragsql.app_user',
                     'Use one of up to 38 bytes.');
    return owner;
end $$;

alter table ragsql.sessions alter owner set default ragsql._session_owner();

-- Turns quote their collection, so they are hidden when the right to read it goes. Of the simple
-- conditions in a scan, the planner runs the cheapest first. Written so, none that a caller can put
-- on a turn's text is cheaper than the test of its owner, and EXPLAIN ANALYZE reveals nothing.
drop policy if exists own_turns on ragsql.sessions;
create policy own_turns on ragsql.sessions using (
    owner = any(array[(select ragsql._session_owner())])
    and collection in (select c.name from ragsql._readable_collections as c)
);

-- Every role that may chat may also lock the table. This gives up on such a one, and names it.
create or replace function ragsql._await_sessions(mode text) returns void
language plpgsql set search_path from current set lock_timeout = '3s' as $$
begin
    execute format('lock table sessions in %s mode', mode);
exception when lock_not_available then
    raise exception 'ragsql.sessions is locked by %', coalesce((
        select string_agg(distinct format('role "%s" in process %s', usename, pid), ', ')
        from pg_locks as l join pg_stat_activity using (pid)
        where l.database = datid and datname = current_database()
            and l.relation = 'sessions'::regclass and l.mode !~ '^(AccessShare|Row|ShareUpdate)'
        ), 'another transaction')
        using errcode = 'lock_not_available',
              hint = 'Try again, or have an administrator end it with pg_terminate_backend.';
end $$;

-- A session's turns in order: all of them, or the last few with some status.
create or replace function ragsql._turns(
    name text, with_status text default null, last_few integer default null
) returns table (
    turn integer, collection text, question text, answer text, messages jsonb, sources jsonb,
    model text, status text, started_at timestamptz, finished_at timestamptz
)
language plpgsql stable set search_path from current as $$
#variable_conflict use_column
begin
    perform _await_sessions('access share');
    return query select * from (
        select turn, collection, question, answer, messages, sources, model, status, started_at,
               finished_at
        from sessions
        where owner = (select _session_owner()) and session = name
            and status = coalesce(with_status, status)
        order by turn desc limit last_few
    ) as newest_first order by turn;
end $$;

create or replace function ragsql._list_sessions()
returns table (
    session text, collection text, turns bigint, last_asked_at timestamptz, first_question text
)
language plpgsql stable set search_path from current as $$
begin
    perform _await_sessions('access share');
    return query
        select s.session, (array_agg(s.collection order by s.turn desc))[1], count(*),
               max(s.started_at), (array_agg(s.question order by s.turn))[1]
        from sessions as s
        where s.owner = (select _session_owner())
        group by s.session
        order by max(s.started_at) desc;
end $$;

create or replace function ragsql._delete_session(name text) returns boolean
language plpgsql set search_path from current as $$
begin
    perform _await_sessions('row exclusive');
    delete from sessions where owner = (select _session_owner()) and session = name;
    return found;
end $$;

-- Stores a turn, given as a JSON row, and returns its number. One with no number yet has just been
-- asked, and one with a number is over.
create or replace function ragsql._save_turn(given jsonb) returns integer
language plpgsql set search_path from current as $$
declare
    t record;
begin
    perform _await_sessions('row exclusive');
    t := jsonb_populate_record(null::sessions, given);
    if t.turn is not null then
        update sessions
        set status = t.status, answer = t.answer, messages = t.messages, sources = t.sources,
            finished_at = clock_timestamp()
        where owner = (select _session_owner()) and session = t.session and turn = t.turn;
        return t.turn;
    end if;

    select coalesce(max(turn), 0) into t.turn
    from sessions where owner = (select _session_owner()) and session = t.session;
    loop  -- A number may be taken, by another process or by a row that this role can't see.
        t.turn := t.turn + 1;
        insert into sessions (session, turn, collection, question, model)
        values (t.session, t.turn, t.collection, t.question, t.model)
        on conflict do nothing;
        if found then
            return t.turn;
        end if;
    end loop;
end $$;
