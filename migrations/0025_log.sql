-- functions: 5bc1d78daf3e32ff

-- The log of searches. Both tables go by a collection's name, as sessions do, so a log stays with
-- the name when another collection takes that.
create table ragsql._logs (
    collection text primary key,
    is_on boolean not null,
    keep_days integer not null
);

-- Roles reach this only through the views in log/. A trigger signs each new row.
create table ragsql._searches (
    id bigint generated always as identity primary key,
    collection text not null,
    searched_at timestamptz not null,
    expires_at timestamptz not null,
    query text not null,
    milliseconds real check (milliseconds >= 0 and milliseconds < 'infinity'),
    confidence real check (confidence between 0 and 1),  -- 0 for no hit; null if it is not known
    uris text[] not null,
    followed_id integer,  -- the collection's id, if the uris are keys of a table's rows
    role text not null,
    app_user text,
    tenant text,
    turn_id bigint references ragsql._turns on delete cascade  -- if it is a chat's question
);
create index on ragsql._searches (expires_at);
create index on ragsql._searches (app_user) where app_user is not null;
create index on ragsql._searches (turn_id) where turn_id is not null;

-- The planner's estimates would show any role samples of these.
alter table ragsql._logs alter collection set statistics 0;
alter table ragsql._searches
alter collection set statistics 0,
alter query set statistics 0,
alter uris set statistics 0,
alter role set statistics 0,
alter app_user set statistics 0,
alter tenant set statistics 0;
