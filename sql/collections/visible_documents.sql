-- Which rows the views show. A view reads with its owner's rights, and a function with its
-- caller's, so it takes a function to obey the policies of a followed table.

-- A followed collection's visible documents: only the one that is wanted, or with null all.
create or replace function ragsql._visible_ids(c ragsql._collections, wanted bigint)
returns setof bigint
language plpgsql stable set search_path from current as $$
declare
    s constant _scope := _quiet_scope(c);
begin
    if s.on_document is not null then
        return query execute format(
            'select id from %s as d where ($1 is null or id = $1) and %s',
            c.documents, s.on_document) using wanted;
    end if;
end $$;

create or replace function ragsql._is_visible(collection_id integer, document_id bigint)
returns boolean
language plpgsql stable set search_path from current as $$
begin
    return exists (
        select from _readable_collections as c, _visible_ids(row(c.*)::_collections, document_id)
        where c.id = collection_id);
end $$;

-- Those of all followed collections. If a policy fails, perhaps of one that the caller is not even
-- reading, this gives a null, and so "in" says "unknown".
create or replace function ragsql._all_visible_ids() returns setof bigint
language plpgsql stable rows 1 set search_path from current as $$
begin
    return query
        select _visible_ids(row(c.*)::_collections, null)
        from _readable_collections as c where c.follows is not null;
exception when others then
    return next null;
end $$;

-- It decides how an answer is found, and never which. Were it volatile, the planner would keep a
-- caller's conditions out of any CTE that reads a view.
create or replace function ragsql._clock() returns timestamptz
language plpgsql stable cost 1 as $$
begin
    return pg_catalog.clock_timestamp();
end $$;

-- The documents that the role may see. `is_visible` is always true in the end, and is there to
-- guard columns with: see views.sql.
--
-- A view can't tell a lookup from a full read. Asking about one document costs a hundred times its
-- share of the whole list, so a statement asks about each for a moment, which is enough for a
-- page's lookups, and then makes the list, once.
create or replace view ragsql._visible_documents as
select
    d.id,
    d.revision,
    c.name as collection,
    c.generation,
    test.is_visible,
    case when test.is_visible then d.uri end as uri,
    case when test.is_visible then d.title end as title,
    case when test.is_visible then d.metadata end as metadata,
    case when test.is_visible then d.content end as content,
    case when test.is_visible then d.digest end as digest,
    case when test.is_visible then d.stale_reason end as stale_reason,
    case when test.is_visible then d.updated_at end as updated_at
from ragsql._documents as d
inner join (
    select
        r.id,
        r.name,
        r.follows is not null as is_followed,
        ragsql._live_generation(row(r.*)::ragsql._collections) as generation
    from ragsql._readable_collections as r
    offset 0
) as c on c.id = d.id / ragsql._ids_per_collection()
cross join
    lateral (
        select
            case
                when c.id <> d.id / ragsql._ids_per_collection() then false
                when not c.is_followed then true
                else coalesce(
                    case
                        when ragsql._clock() > (select ragsql._clock() + '100 ms')
                            then d.id in (select ragsql._all_visible_ids())
                    end,
                    ragsql._is_visible(c.id, d.id)
                )
            end as is_visible
        offset 0  -- noqa: PRS
    ) as test
where test.is_visible and exists (select from ragsql._readable_collections);
