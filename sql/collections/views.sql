-- What a role may read with a plain SELECT.
--
-- A security barrier lets simple conditions through to the scans beneath it, where EXPLAIN ANALYZE
-- counts the hidden rows that pass them. So each column but the ids is null unless its own table's
-- row belongs to the readable collection that it is paired with, in whatever order the planner
-- joins them. For a role that may read no collection, no scan starts.

create or replace view ragsql.collections with (security_barrier) as
select
    c.name,
    c.embedder,
    c.dimensions,
    c.language,
    ragsql._dense_weight(row(c.*)::ragsql._collections) as dense_weight,
    c.model_id is not null as embeds_in_sql,
    c.next_embedder,
    c.created_at
from ragsql._readable_collections as c;
comment on view ragsql.collections is 'The collections that the current role may read.';

-- Those that follow no table.
create or replace view ragsql._plain_collections as
select
    c.id,
    c.name,
    ragsql._live_generation(row(c.*)::ragsql._collections) as generation
from ragsql._readable_collections as c
where c.follows is null
offset 0;

create or replace view ragsql.documents with (security_barrier) as
select
    d.id,
    c.name as collection,
    case when own.document then d.uri end as uri,
    case when own.document then d.title end as title,
    case when own.document then d.metadata end as metadata,
    case when own.document then d.content end as content,
    case
        when own.document then ragsql._status(d.digest, coalesce(j.error, d.stale_reason))
    end as status,
    case when own.document then coalesce(j.error, d.stale_reason) end as error,
    case when own.document then d.updated_at end as updated_at
from ragsql._documents as d
cross join ragsql._plain_collections as c
cross join lateral (select c.id = d.id / ragsql._ids_per_collection() as document) as own
left join ragsql._jobs as j on d.revision = j.revision
where own.document and exists (select from ragsql._plain_collections)
union all
select
    f.id,
    c.name,
    f.uri,
    f.title,
    f.metadata,
    f.content,
    f.status,
    f.error,
    f.updated_at
from ragsql._readable_collections as c,
    ragsql._followed_documents(row(c.*)::ragsql._collections) as f
where c.follows is not null;
comment on view ragsql.documents is 'The documents of the collections that the role may read.';

create or replace view ragsql.parents with (security_barrier) as
select
    p.id,
    c.name as collection,
    p.document_id,
    case when own.document then d.uri end as uri,
    case when own.parent then p.position end as position,
    case when own.parent then p.heading end as heading,
    case when own.parent then p.page end as page,
    case when own.parent then p.start_line end as start_line,
    case when own.parent then p.end_line end as end_line,
    case when own.parent then p.content end as content
from ragsql._parents as p
inner join ragsql._documents as d on p.document_id = d.id
cross join ragsql._plain_collections as c
cross join
    lateral (
        select
            c.id = d.id / ragsql._ids_per_collection() as document,
            c.id = p.id / ragsql._ids_per_collection() as parent
    ) as own
where own.document and exists (select from ragsql._plain_collections)
union all
select
    f.id,
    c.name,
    f.document_id,
    f.uri,
    f.place,
    f.heading,
    f.page,
    f.start_line,
    f.end_line,
    f.content
from ragsql._readable_collections as c,
    ragsql._followed_parents(row(c.*)::ragsql._collections) as f
where c.follows is not null;
comment on view ragsql.parents is 'The parents: the stretches of text that a search returns.';

create or replace view ragsql.chunks with (security_barrier) as
select
    k.id,
    c.name as collection,
    k.document_id,
    k.parent_id,
    case when own.document then d.uri end as uri,
    case when own.chunk then k.position end as position,
    case when own.parent then p.heading end as heading,
    case when own.parent then p.page end as page,
    case when own.chunk then k.start_line end as start_line,
    case when own.chunk then k.end_line end as end_line,
    case
        when own.chunk and own.parent
            then ragsql._chunk_text(p.content, k.start, k.size, k.own_text)
    end as content,
    case when own.chunk then v.embedding end as embedding
from ragsql._chunks as k
inner join ragsql._parents as p on k.parent_id = p.id
inner join ragsql._documents as d on p.document_id = d.id
cross join ragsql._plain_collections as c
cross join
    lateral (
        select
            c.id = d.id / ragsql._ids_per_collection() as document,
            c.id = p.id / ragsql._ids_per_collection() as parent,
            c.id = k.id / ragsql._ids_per_collection() as chunk
    ) as own
left join ragsql._vectors as v on k.id = v.chunk_id and c.generation = v.generation
where own.document and exists (select from ragsql._plain_collections)
union all
select
    f.id,
    c.name,
    f.document_id,
    f.parent_id,
    f.uri,
    f.place,
    f.heading,
    f.page,
    f.start_line,
    f.end_line,
    f.content,
    f.embedding
from ragsql._readable_collections as c,
    ragsql._followed_chunks(row(c.*)::ragsql._collections) as f
where c.follows is not null;
comment on view ragsql.chunks is 'The chunks that a search matches, with their vectors.';
