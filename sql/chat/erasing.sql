-- Erasing what turns repeat of documents that are gone. A worker may be any role that can write the
-- collection, so the views here let it do this without reading anyone's chats.

-- The quotes that a role may check, since it can read those collections' tables whole. "offset 0"
-- keeps its conditions away from the others.
create or replace view ragsql._quotes_to_check with (security_barrier) as
select q.*
from ragsql._readable_collections as c
cross join
    lateral (
        select own.* from ragsql._quotes as own
        where own.collection_id = c.id and not own.is_lost
        offset 0  -- noqa: PRS
    ) as q
where has_table_privilege(to_regclass(c.documents), 'insert');

-- The same, to mark as lost.
create or replace view ragsql._quotes_to_lose with (security_barrier) as
select q.*
from ragsql._quotes as q
where
    not q.is_lost and q.collection_id in (
        select c.id from ragsql._readable_collections as c
        where has_table_privilege(to_regclass(c.documents), 'insert')
    );

create or replace view ragsql._turns_to_erase with (security_barrier) as
select t.is_erased
from ragsql._turns as t
where
    not t.is_erased
    and t.rests_on && array(
        select q.turn_id from ragsql._quotes as q
        where q.is_lost
    );

-- This also holds for a turn that is erased while it runs.
create or replace function ragsql._keep_erased() returns trigger
language plpgsql as $$
begin
    select true, null, '[]', '[]', '[]', null
    into new.is_erased, new.answer, new.messages, new.sources, new.warnings, new.error;
    return new;
end $$;

create or replace trigger erased before update on ragsql._turns
for each row when (old.is_erased or new.is_erased) execute function ragsql._keep_erased();

-- A lost quote's row stays, without its text, for a turn that rests on it and is yet to commit.
create or replace function ragsql._erase_quotes(lost bigint[]) returns void
language plpgsql set search_path from current as $$
begin
    update _quotes_to_lose set is_lost = true, uri = null, title = null, passage = null
    where id = any(lost);
    update _turns_to_erase set is_erased = true where true;
end $$;

-- For a worker: erases what no stored document holds any more. It compares what is there, so it
-- does not matter how a document went, or which transaction came first.
create or replace function ragsql._erase_deleted(c ragsql._collections) returns void
language plpgsql set search_path from current set lock_timeout = '500ms' set jit = off as $$
declare
    lost bigint[];
begin
    perform _expire_searches();  -- For a log that nobody writes to any more.
    execute format($sql$
        with quote as materialized (select * from _quotes_to_check where collection_id = $1),
        counted as (
            select id, documents, count(*) filter (where id is null) over (order by version) as now
            from (
                select id, documents, newest as version from quote where newest is not null
                union all
                select null, null, %s from %s as d
                where exists (select from quote where newest is not null)) as versions)
        select array(select id from quote as q where newest is null and not %s
                     union all select id from counted where now <> documents)
    $sql$, _quoted_version(c), c.documents, _quote_test(c, 'true')) into lost using c.id;
    perform _erase_quotes(lost);
exception when lock_not_available then  -- Any role can lock them, and must not stop a worker.
    raise warning 'stored chats are locked, so deleted text may still be in them'
        using hint = 'A worker''s next run erases it.';
end $$;

-- The same for a collection that is dropped.
create or replace function ragsql._erase_dropped() returns trigger
language plpgsql set search_path from current as $$
begin
    update _quotes set is_lost = true, uri = null, title = null, passage = null
    where collection_id = old.id and not is_lost;
    perform _erase_quotes('{}');
    return null;
end $$;

create or replace trigger dropped after delete on ragsql._collections
for each row execute function ragsql._erase_dropped();

-- A turn's quotes outlast it for as long as a later turn rests on them.
create or replace view ragsql._unused_quotes with (security_barrier) as
select q.turn_id
from ragsql._quotes as q
where not exists (
    select from ragsql._turns as t
    where t.rests_on @> array[q.turn_id]
);

create or replace function ragsql._drop_unused_quotes() returns trigger
language plpgsql set search_path from current as $$
begin
    delete from _unused_quotes
    where turn_id = any(array(select distinct unnest(rests_on) from deleted));
    return null;
end $$;

create or replace trigger deleted after delete on ragsql._turns
referencing old table as deleted for each statement execute function ragsql._drop_unused_quotes();
