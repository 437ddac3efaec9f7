-- Seeing a word as it is written. The vocabulary is shared by all documents, so this also shows
-- that a word is in scope.

-- The first `most` of these terms that a chunk in scope holds, each with the text of a few such
-- chunks.
create or replace function ragsql._samples(
    s ragsql._scope, terms text[], most integer, size integer
)
returns table (term text, texts text[])
language plpgsql stable set search_path from current set enable_seqscan = off as $$
declare
    most_tried constant integer := 5000;
begin
    return query execute format($sql$
        select * from (
            select wanted collate "default", array(
                select _chunk_text(
                    (select content from %s where id = parent_id), start, size, own_text)
                from (%s) as posted, lateral (select * from %s where id = posted.id and %s offset 0) as k
                limit $4) as texts
            from unnest($1) as wanted offset 0) as sampled
        where texts <> '{}' limit $3
    $sql$, (s.c).parents, case
        when s.is_guarded then 'select id from _seen_holders($6, array[wanted], $4)'
        else format($sql$
            select id from (select unnest(chunk_ids) as id from %s where term = wanted) as p
            where $2 is null or id in (select unnest($2)) limit $5
        $sql$, (s.c).postings) end, (s.c).chunks, s.on_chunk)
    using terms, s.chunk_ids, most, size, most_tried, s;
end $$;
