-- breaking: yes
-- functions: 23d403771e73540a

-- The table of turns becomes private, and a view takes its name.
drop policy if exists own_turns on ragsql.sessions;
drop index ragsql.sessions_owner_started_at_idx;
alter table ragsql.sessions rename to _turns;
comment on table ragsql._turns is null;
drop function if exists
ragsql._turns(text, text, integer), ragsql._list_sessions, ragsql._delete_session,
ragsql._save_turn;

do $$
declare
    grantee text;
begin
    for grantee in
        select distinct case acl.grantee when 0 then 'public' else acl.grantee::regrole::text end
        from pg_class as r, aclexplode(r.relacl) as acl
        where r.oid = 'ragsql._turns'::regclass and acl.grantee <> r.relowner
    loop
        execute format('revoke all on ragsql._turns from %s cascade', grantee);
    end loop;
end $$;

alter table ragsql._turns
disable row level security,
drop constraint sessions_pkey,
alter owner drop default,
add id bigint generated always as identity primary key,
add role regrole,
add app_user text,
add audience text not null default '',
add scope jsonb not null default '{}',
add rests_on bigint[] not null default '{}',
add is_erased boolean not null default false,
add unique (owner, session, turn, audience),
alter app_user set statistics 0,
alter audience set statistics 0,
alter scope set statistics 0;

create table ragsql._quotes (
    id bigint generated always as identity primary key,
    turn_id bigint not null,
    collection_id integer not null,
    document_id bigint,
    uri text collate "C",
    parent_id bigint,
    title text,
    passage text,
    newest bigint,
    documents bigint,
    is_lost boolean not null default false
);
alter table ragsql._quotes
alter uri set statistics 0,
alter title set statistics 0,
alter passage set statistics 0;

-- Any earlier answer of its session may have been in a turn's prompt.
update ragsql._turns as t
set
    rests_on = t.id || coalesce(known.earlier, '{}'),
    role = case
        when known.role is distinct from current_user::text
            then coalesce(to_regrole(quote_ident(known.role)), '-')
    end
from (
    select
        id,
        regexp_replace(owner, '/[0-9a-f]{24}$', '') as role,
        array_agg(id) filter (where status = 'done') over (
            partition by owner, session order by turn
            rows between unbounded preceding and 1 preceding
        ) as earlier
    from ragsql._turns
) as known
where t.id = known.id;

-- A stored passage names its document by uri, and by a parent whose id outlasts a move. A list of
-- documents or a query's result may be of any. A turn that is older than the collection of its name
-- quoted one that was dropped.
with turn as (
    select
        t.id,
        t.messages,
        t.sources,
        c.id as collection_id,
        c.follows is not null as is_followed
    from ragsql._turns as t
    left join ragsql._collections as c on t.collection = c.name and t.started_at >= c.created_at
),

passage as (
    select distinct
        t.id,
        t.collection_id,
        t.is_followed,
        s.uri,
        s.parent_id,
        s.title,
        case when t.is_followed then concat(replace(s.heading, ' > ', E'\n'), E'\n', s.content) end
            as passage
    from turn as t,
        jsonb_to_recordset(jsonb_path_query_array(t.messages, '$[*].sources[*]'))
            as s (uri text, parent_id bigint, title text, heading text, content text)
),

whole as (
    select
        c.id,
        coalesce(max(d.revision), 0) as newest,
        count(d.id) as documents
    from ragsql._collections as c
    left join ragsql._documents as d on c.id = d.id / 10000000000
    group by c.id
)

insert into ragsql._quotes (
    turn_id, collection_id, document_id, uri, parent_id, title, passage, newest, documents, is_lost
)
select
    s.id,
    s.collection_id,
    case when not s.is_followed then coalesce(p.document_id, d.id) end as document_id,
    case when s.is_followed then s.uri end as uri,
    s.parent_id,
    case when s.is_followed then s.title end as title,
    s.passage,
    null::bigint as newest,
    null::bigint as documents,
    false as is_lost
from passage as s
left join ragsql._parents as p on s.parent_id = p.id
left join ragsql._documents as d on s.uri = d.uri and s.collection_id = d.id / 10000000000
where s.collection_id is not null
union all
select
    t.id,
    coalesce(w.id, 0) as collection_id,
    null as document_id,
    null as uri,
    null as parent_id,
    null as title,
    null as passage,
    w.newest,
    w.documents,
    w.id is null as is_lost
from turn as t
left join whole as w on t.collection_id = w.id
where w.id is null or t.messages @? '$[*] ? (
    @.tool == "sql" || @.tool == "list_documents" || @.content starts with "Error: name one of")';

create index on ragsql._quotes (turn_id);
create index on ragsql._quotes (collection_id) where not is_lost;
create index on ragsql._turns using gin (rests_on);

update ragsql._turns set is_erased = true, answer = null, messages = '[]', sources = '[]'
where rests_on && array(
    select q.turn_id from ragsql._quotes as q
    where q.is_lost
);
