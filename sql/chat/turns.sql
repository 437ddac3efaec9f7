-- Storing a turn: its question, then what it rests on and quotes, and last its answer.

-- The role's turns that are under way. It may write to these, but read only their ids.
create or replace view ragsql._running_turns with (security_barrier) as
select
    id,
    answer,
    messages,
    sources,
    status,
    finished_at,
    rests_on,
    warnings,
    error
from ragsql._turns
where
    owner = (select ragsql._session_owner())
    and status = 'running'
    and coalesce(role = (select ragsql._asking_role()), true);

create or replace view ragsql._new_quotes with (check_option = local) as
select q.*
from ragsql._quotes as q
where q.turn_id in (select t.id from ragsql._running_turns as t);

-- Stores a question, given as a JSON row. The turn `is_kept` unless nobody can be told to own it.
create or replace function ragsql._begin_turn(given jsonb, out id bigint, out is_kept boolean)
language plpgsql set search_path from current as $$
declare
    t record;
begin
    perform _await_sessions('row exclusive');
    t := jsonb_populate_record(null::sessions, given);
    -- A turn about several collections is filed under one that tells its askers apart least, or
    -- else under one that has tenants.
    t.collection := coalesce((
        select min(name) from jsonb_array_elements_text(t.scope -> 'collection') as name
        where _audiences() ->> name = 'unknown'
    ), (
        select min(name) from _readable_collections
        where t.scope -> 'collection' ? name and follows ->> 'tenant' is not null
    ), t.collection);
    perform _collection(t.collection);  -- For its error, if that has gone.
    select coalesce(max(turn), 0) into t.turn from sessions where session = t.session;
    while id is null loop  -- A number may be taken, by another process or by a hidden turn.
        t.turn := t.turn + 1;
        insert into sessions as s (session, turn, collection, question, model, scope)
        values (t.session, t.turn, t.collection, t.question, t.model, t.scope)
        on conflict do nothing returning s.id into id;
    end loop;
    is_kept := exists (select from sessions as s where s.id = _begin_turn.id);
end $$;

-- The last few turns in a running one's session and scope. It may have those that are done in its
-- prompt, and now rests on them. The others tell which numbers of passages are taken.
create or replace function ragsql._recall(turn_id bigint, last_few integer)
returns table (
    turn integer, collection text, question text, answer text, messages jsonb, sources jsonb,
    model text, status text, started_at timestamptz, finished_at timestamptz, scope jsonb,
    warnings jsonb, error text
)
language plpgsql set search_path from current set jit = off as $$
#variable_conflict use_column
declare
    asked record;
begin
    perform _await_sessions('row exclusive');
    select session, scope into asked from sessions where id = turn_id;
    return query
        with recent as materialized (
            select * from sessions where id = any(array(
                select id from sessions
                where session = asked.session and scope = asked.scope and id <> turn_id
                order by turn desc limit last_few))
        ), noted as (
            update _running_turns set rests_on = turn_id || array(
                select distinct unnest(rests_on) from recent where status = 'done' order by 1)
            where id = turn_id
        )
        select turn, collection, question, answer, messages, sources, model, status, started_at,
               finished_at, scope, warnings, error
        from recent order by turn;
end $$;

-- Notes what a running turn is about to be shown: `passages` as a search gives them or, with a
-- null, whatever the collection holds.
create or replace function ragsql._quote(c ragsql._collections, turn_id bigint, passages jsonb)
returns void
language plpgsql set search_path from current as $$
begin
    perform _await_sessions('row exclusive');
    if not exists (select from _running_turns where id = turn_id) then
        return;  -- Its session has been deleted.
    elsif passages is null then
        execute format($sql$
            insert into _new_quotes (turn_id, collection_id, newest, documents)
            select $1, $2, coalesce(max(revision), 0), count(*) from %s as d where %s
        $sql$, c.documents, (_whole_scope(c)).on_document) using turn_id, c.id;
    elsif c.follows is null then
        execute format($sql$
            insert into _new_quotes (turn_id, collection_id, document_id)
            select distinct $1, $2, (select document_id from %s where id = p.parent_id union all
                                     select id from %s where uri = p.uri limit 1)
            from jsonb_to_recordset($3) as p(uri text, parent_id bigint)
        $sql$, c.parents, c.documents) using turn_id, c.id, passages;
    else
        insert into _new_quotes (turn_id, collection_id, uri, parent_id, title, passage)
        select distinct _quote.turn_id, c.id, uri, parent_id, title,
               concat(replace(heading, ' > ', E'\n'), E'\n', content)
        from jsonb_to_recordset(passages)
            as p(uri text, parent_id bigint, title text, heading text, content text);
    end if;
end $$;

create or replace function ragsql._finish_turn(given jsonb) returns void
language plpgsql set search_path from current as $$
declare
    t record;
begin
    perform _await_sessions('row exclusive');
    t := jsonb_populate_record(null::sessions, given);
    update _running_turns
    set status = t.status, answer = t.answer, messages = t.messages, sources = t.sources,
        warnings = t.warnings, error = t.error, finished_at = clock_timestamp()
    where id = t.id;
end $$;
