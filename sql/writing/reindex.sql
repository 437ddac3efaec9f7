-- Making a collection's terms anew from its stored text, a batch of parents at a time. Each batch
-- leaves the index usable, so searches and writes go on, and a run that is cut off can resume.

-- Gives some parents and their chunks today's terms, and keeps the statistics true. A term that a
-- chunk has lost keeps its posting until the run ends, and a search passes over it.
create or replace function ragsql._renew_terms(c ragsql._collections, parent_ids bigint[])
returns void
language plpgsql set search_path from current set client_min_messages = warning
set enable_seqscan = off set jit = off set work_mem = '64MB' as $$
begin
    execute format($sql$
        with given as materialized (
            select id, document_id, position, prefix, content from %1$s where id = any($2)
        ), chunk as materialized (
            select k.id, k.parent_id, k.position, k.lexemes as before, k.length as length_before,
                   case given.position when 1 then opening else labels end as labels,
                   _tagged(_lexemes(
                       _chunk_text(content, k.start, k.size, k.own_text), stemmer), tag) as words
            from given
            join _labels($1, array(select document_id from given), array(select prefix from given))
                using (document_id, prefix),
            lateral (select * from %2$s where parent_id = given.id offset 0) as k
        ), new_parents as (
            update %1$s as p set lexemes = new.lexemes, length = _length(new.lexemes)
            from (select parent_id, labels || _concat(words order by position) as lexemes
                  from chunk group by parent_id, labels) as new
            where p.id = any($2) and p.id = new.parent_id and p.lexemes <> new.lexemes
        ), changed as (
            update %2$s as k set lexemes = labels || words, length = _length(labels || words)
            from chunk
            where k.parent_id = any($2) and k.id = chunk.id and before <> labels || words
            returning k.id, k.lexemes, k.length, before, length_before
        ), totals as (
            insert into %3$s
            select 0, sum(length - length_before), 0 from changed having count(*) > 0
        ), gained as (
            insert into %4$s (term, impact, size, chunk_ids)
            select lexeme collate "C", _impact(positions, weights, length, $3),
                   count(*), array_agg(id)
            from changed, unnest(ts_delete(lexemes, tsvector_to_array(before)))
            group by 1, 2
            returning term, size
        )
        insert into %5$s
        select term, sum(size) from gained group by term
        union all
        select unnest(tsvector_to_array(ts_delete(before, tsvector_to_array(lexemes)))), -count(*)
        from changed group by 1
    $sql$, c.parents, c.chunks, c.totals, c.postings, c.terms)
    using c, parent_ids, (_size(c)).mean_length;
end $$;

-- Deletes vectors that have no chunk, and sees to it that each chunk without one will get it.
create or replace function ragsql._mend_vectors(c ragsql._collections) returns void
language plpgsql set jit = off as $$
begin
    execute format($sql$
        delete from %3$s where not exists (select from %2$s where id = chunk_id);

        -- These now count as cut by an older release, and so are due to be stored again.
        update %1$s set chunker_version = 0 where id in (
            select id from %1$s
            where digest is not null and id in (
                select document_id from %2$s as k
                where not exists (select from %3$s where chunk_id = k.id))
            for no key update skip locked);

        insert into %4$s (revision, document_id)
        select revision, id from %1$s as d
        where digest is null and interim = 0
            and not exists (select from %4$s where revision = d.revision)
        on conflict do nothing;
    $sql$, c.documents, c.chunks, c.vectors, c.jobs);
end $$;

-- Does the next batch, and returns its number of parents: 0 if a writer holds the very next one,
-- and null if the run is over. It waits for no writer, so it can't deadlock with one.
create or replace function ragsql._reindex_batch(c ragsql._collections, size integer)
returns integer
language plpgsql set search_path from current as $$
declare
    done_to bigint;
    batch bigint[];
    free bigint[];
begin
    execute format('select reindexed_to from %s for no key update', c.upkeep) into done_to;
    if done_to is null then
        return null;
    end if;

    execute format('select array(select id from %s where id > $1 order by id limit $2)', c.parents)
        into batch using done_to, size;
    if batch = '{}' then
        perform _mend_vectors(c), _rebuild_keyword_index(c);
        execute format($sql$
            update %s
            set terms_version = next_terms_version, next_terms_version = null, reindexed_to = null
            where true
        $sql$, c.upkeep);
        return null;
    end if;

    execute format(
        'select array(select id from %s where id = any($1) for no key update skip locked)',
        c.parents) into free using batch;
    -- The batch ends before the first parent that a writer has, which may yet roll back.
    batch := batch[:coalesce(
        (select min(i) - 1 from generate_subscripts(batch, 1) as i where batch[i] <> all(free)),
        size)];
    perform _renew_terms(c, batch);
    execute format('update %s set reindexed_to = $1 where true', c.upkeep)
        using coalesce(batch[cardinality(batch)], done_to);
    return cardinality(batch);
end $$;

-- A batch of the run that is due, or that the caller `begins`. It gives no row if there is no such
-- run. One that begins is also told how many parents it has to go through.
create or replace function ragsql._reindex(c ragsql._collections, size integer, begins boolean)
returns table (parents integer, total bigint)
language plpgsql set search_path from current as $$
begin
    if not (begins or _needs_reindex(c)) then
        return;
    end if;
    c := _still_writing(c);
    -- A run for today's terms that is under way carries on.
    execute format($sql$
        update %s set next_terms_version = _terms_version(), reindexed_to = 0
        where next_terms_version is distinct from _terms_version()
            and ($1 or terms_version < _terms_version() or reindexed_to is not null)
    $sql$, c.upkeep) using begins;
    if begins then
        execute format('select count(*) from %s where id > (select reindexed_to from %s)',
                       c.parents, c.upkeep) into total;
    end if;
    parents := _reindex_batch(c, size);
    return next;
end $$;
