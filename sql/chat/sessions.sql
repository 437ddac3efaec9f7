-- The asker's sessions. All that reads a turn goes through the view ragsql.sessions, which binds
-- the schema's owner as it does any role.

-- Of the simple conditions in a scan, the planner runs the cheapest first. Written so, none that a
-- caller can put on a turn's text is cheaper than the test of its owner, and EXPLAIN ANALYZE
-- reveals nothing. It names no table but the chat's, as whoever may delete from it may lock those.
create or replace view ragsql._own_turns with (security_barrier) as
select
    t.owner,
    t.session,
    t.turn,
    t.collection,
    t.question,
    t.answer,
    t.messages,
    t.sources,
    t.model,
    t.status,
    t.started_at,
    t.finished_at,
    t.id,
    t.role,
    t.app_user,
    t.audience,
    t.scope,
    t.rests_on,
    t.is_erased,
    not t.is_erased and ragsql._may_see(
        array(
            select q from ragsql._quotes as q
            where q.turn_id = any(t.rests_on)
        ), t.scope
    ) as is_shown,
    t.warnings,
    t.tenant,
    t.error
from ragsql._turns as t
where
    t.owner = any(array[(select ragsql._session_owner())])
    and coalesce(t.role = (select ragsql._asking_role()), true)
    and (
        t.audience = ragsql._audience((select ragsql._audiences()), t.collection)
        or ragsql._spans_tenants(t.app_user)
    )
    and (
        t.tenant = ragsql._audience((select ragsql._present_tenants()), t.collection)
        or ragsql._set_tenant() is null and ragsql._spans_tenants(t.app_user)
    )
    and ((select ragsql._is_owner()) or t.collection in (select ragsql._readable_names()));

create or replace view ragsql.sessions as
select
    owner,
    session,
    turn,
    collection,
    question,
    case when is_shown then answer end as answer,
    case when is_shown then messages else '[]' end as messages,
    case when is_shown then sources else '[]' end as sources,
    model,
    case when is_shown then status else 'withheld' end as status,
    started_at,
    finished_at,
    scope,
    app_user,
    id,
    rests_on,
    case when is_shown then warnings else '[]' end as warnings,
    tenant,
    case when is_shown then error end as error
from ragsql._own_turns;
comment on view ragsql.sessions is
'Your chat turns, less what quotes text that you can''t see now.';

-- Every role that may chat may also lock its tables. This gives up on such a one, and names it.
create or replace function ragsql._await_sessions(mode text) returns void
language plpgsql set search_path from current set lock_timeout = '3s' as $$
begin
    execute format('lock table sessions in %s mode', mode);
exception when lock_not_available then
    raise exception 'ragsql.sessions is locked by %', coalesce((
        select string_agg(distinct format('role "%s" in process %s', usename, pid), ', ')
        from pg_locks as l join pg_stat_activity using (pid)
        where l.database = datid and datname = current_database()
            and l.relation in ('_turns'::regclass, '_quotes'::regclass)
            and l.mode !~ '^(AccessShare|Row|ShareUpdate)'
        ), 'another transaction')
        using errcode = 'lock_not_available',
              hint = 'Try again, or have an administrator end it with pg_terminate_backend.';
end $$;

-- With the view as its type, a call would wait for a lock before it could give up.
create or replace function ragsql._session_turns(name text)
returns table (
    turn integer, collection text, question text, answer text, messages jsonb, sources jsonb,
    model text, status text, started_at timestamptz, finished_at timestamptz, scope jsonb,
    warnings jsonb, error text
)
language plpgsql stable set search_path from current set jit = off as $$
#variable_conflict use_column
begin
    perform _await_sessions('access share');
    return query
        select turn, collection, question, answer, messages, sources, model, status, started_at,
               finished_at, scope, warnings, error
        from sessions where session = name order by turn, id;
end $$;

-- The collections of a session's last turn, and the filters that its turns have.
create or replace function ragsql._session_setup(name text, out collections jsonb, out scopes jsonb)
language plpgsql stable set search_path from current as $$
begin
    perform _await_sessions('access share');
    select jsonb_agg(coalesce(scope -> 'collection', jsonb_build_array(collection))
                     order by turn desc) -> 0,
           coalesce(jsonb_agg(distinct scope - 'collection'), '[]')
    into collections, scopes from sessions as s where session = name;
end $$;

-- The asker's sessions whose questions and answers have all of some words, in any letter case.
create or replace function ragsql._sessions_with(words text[]) returns setof text
language plpgsql stable set search_path from current set jit = off as $$
begin
    perform _await_sessions('access share');
    return query
        select session from (
            select session, lower(_unaccented(string_agg(concat(question, ' ', answer), ' '))) as said
            from sessions group by session) as whole
        where not exists (
            select from unnest(words) as word where strpos(said, lower(_unaccented(word))) = 0);
end $$;

-- Sums up some sessions, the most recent first, and may delete them. They are the asker's, or one
-- user's, or everyone's. The schema's owner looks for a user under every role, and others under
-- their own: among all its audiences if none is set, or if all of the user's sessions are to go.
-- Nobody looks beyond the tenant that is set. With all of a user's go their logged searches.
create or replace function ragsql._choose_sessions(
    name text, of_user text, all_users boolean, older_than interval, is_deleting boolean
) returns table (
    session text, collection text, turns bigint, last_asked_at timestamptz, first_question text,
    "user" text, role text, tenant text  -- noqa: RF06
)
language plpgsql set search_path from current as $$
declare
    asker constant text := coalesce(_app_user(), '');
    is_across_roles constant boolean := all_users or of_user is not null and _is_owner();
    source constant text := case when is_across_roles then '_turns' else 'sessions' end;
begin
    perform _await_sessions(case when is_deleting then 'row exclusive' else 'access share' end);
    if is_across_roles then
        perform _require_owner('see every user''s sessions');
    elsif of_user is not null then
        perform set_config('ragsql.app_user', of_user, true);
        perform set_config('ragsql.every_tenant', 'on', true)
        where is_deleting and name is null and older_than is null or _audiences() ->> '' = '';
    end if;
    return query execute format($sql$
        with chosen as (
            select session, (array_agg(collection order by turn desc))[1] as collection,
                   count(*) as turns, max(started_at) as last_asked_at,
                   (array_agg(question order by turn))[1] as first_question,
                   coalesce(max(app_user), owner::text) collate "default" as asker,
                   regexp_replace(owner, '/[0-9a-f]{24}$', '') collate "default" as role,
                   nullif(tenant, '') as tenant, array_agg(id) as ids
            from %s
            where ($1 is null or session = $1)
                and ($2 is null or owner::text = $2 or right(owner, 25) = _user_suffix($2))
                and (_set_tenant() is null
                     or tenant = _audience((select _present_tenants()), collection))
            group by owner, session, tenant %s
            having $3 is null or max(started_at) < clock_timestamp() - $3
        ) %s
        select session, collection, turns, last_asked_at, first_question, asker, role, tenant
        from chosen order by last_asked_at desc
    $sql$, source, case when is_across_roles then ', audience' end, case when is_deleting then format(
        ', gone as (delete from %s where id = any(array(select unnest(ids) from chosen)))', source
    ) end) using name, of_user, older_than;
    perform _forget_searches(of_user)
    where is_deleting and of_user is not null and name is null and older_than is null;
    perform set_config('ragsql.every_tenant', '', true);
    perform set_config('ragsql.app_user', asker, true)
    where asker <> coalesce(_app_user(), '');
end $$;
