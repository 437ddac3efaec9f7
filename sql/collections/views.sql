-- What a role may read with a plain SELECT.
--
-- A security barrier lets simple conditions through to the scans beneath it, where EXPLAIN ANALYZE
-- counts the hidden rows that pass them. So each column but the ids is null unless its own table's
-- row belongs to the visible document that it is paired with, in whatever order the planner joins
-- them. For a role that may read no collection, no scan starts.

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

create or replace function ragsql._status(digest bytea, error text) returns text
language sql immutable parallel safe
return case
    when digest is not null and error is null then 'ready'
    when digest is not null then 'stale'
    when error is null then 'waiting'
    else 'failed'
end;

create or replace view ragsql.documents with (security_barrier) as
select
    d.id,
    d.collection,
    d.uri,
    d.title,
    d.metadata,
    d.content,
    case
        when d.is_visible then ragsql._status(d.digest, coalesce(j.error, d.stale_reason))
    end as status,
    case when d.is_visible then coalesce(j.error, d.stale_reason) end as error,
    d.updated_at
from ragsql._visible_documents as d
left join ragsql._jobs as j on d.revision = j.revision;
comment on view ragsql.documents is 'The documents of the collections that the role may read.';

create or replace view ragsql.parents with (security_barrier) as
select
    p.id,
    d.collection,
    p.document_id,
    d.uri,
    case when own.parent then p.position end as position,
    case when own.parent then p.heading end as heading,
    case when own.parent then p.page end as page,
    case when own.parent then p.start_line end as start_line,
    case when own.parent then p.end_line end as end_line,
    case when own.parent then p.content end as content
from ragsql._parents as p
inner join ragsql._visible_documents as d on p.document_id = d.id
cross join lateral (select d.is_visible and p.document_id = d.id as parent) as own;
comment on view ragsql.parents is 'The parents: the stretches of text that a search returns.';

create or replace view ragsql.chunks with (security_barrier) as
select
    k.id,
    d.collection,
    k.document_id,
    k.parent_id,
    d.uri,
    case when own.chunk then k.position end as position,
    case when own.chunk then p.heading end as heading,
    case when own.chunk then p.page end as page,
    case when own.chunk then k.start_line end as start_line,
    case when own.chunk then k.end_line end as end_line,
    case
        when own.chunk then ragsql._chunk_text(p.content, k.start, k.size, k.own_text)
    end as content,
    case when own.chunk then v.embedding end as embedding
from ragsql._chunks as k
inner join ragsql._parents as p on k.parent_id = p.id
inner join ragsql._visible_documents as d on p.document_id = d.id
cross join
    lateral (select d.is_visible and p.document_id = d.id and k.parent_id = p.id as chunk) as own
left join ragsql._vectors as v on k.id = v.chunk_id and d.generation = v.generation;
comment on view ragsql.chunks is 'The chunks that a search matches, with their vectors.';
