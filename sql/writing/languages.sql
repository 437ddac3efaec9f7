-- Documents' languages. A client tells them, and these give it the texts and store what it found.

-- The text of some rows of a table that is about to be followed, drawn as good as at random.
create or replace function ragsql._sample_rows(source regclass, columns text[])
returns setof text
language plpgsql stable set search_path from current as $$
declare
    sample_size constant integer := 3000;  -- It tells 3% from 2%.
    characters constant integer := 5000;
begin
    perform _require_owner('follow tables'), _check_source(source);
    perform _check_columns(source, columns);
    return query execute format($sql$
        select _html_text(left(concat_ws(E'\n\n', %1$s), $2))
        from (select %1$s from %2$s as t order by hashtid(t.ctid) limit $1) as t
    $sql$, (select string_agg(distinct format('t.%I', name), ', ') from unnest(columns) as name),
        source) using sample_size, characters;
end $$;

-- The next documents whose language is to be told, since they were stored before any was. A caller
-- that `begins` a reindex has all that lack one tried again.
create or replace function ragsql._untold_documents(
    c ragsql._collections, size integer, begins boolean
) returns table (id bigint, revision bigint, uri text, title text, content text)
language plpgsql set search_path from current as $$
declare
    characters constant integer := 50000;
    done_to bigint;
begin
    if begins then
        perform _writable(c.name);
        execute format('update %s set told_to = 0 where told_to is null', c.upkeep);
    end if;
    execute format('select told_to from %s', c.upkeep) into done_to;
    if done_to is null then
        return;
    end if;
    return query execute format($sql$
        select id, revision, uri collate "default", title, (
            select coalesce(left(string_agg(content, E'\n\n' order by position), $3), '')
            from %s where document_id = d.id)
        from %s as d
        where id > $1 and language is null and digest is not null and interim = 0
        order by id limit $2
    $sql$, c.parents, c.documents) using done_to, size, characters;
    if not found then
        execute format('update %s set told_to = null where told_to = $1', c.upkeep) using done_to;
    end if;
end $$;

-- Stores the languages of those documents. Their terms are then due to be renewed. It waits for no
-- writer, and returns false if one has a document, which may yet roll back and so must come again.
create or replace function ragsql._set_languages(
    c ragsql._collections, ids bigint[], revisions bigint[], languages text[]
) returns boolean
language plpgsql set search_path from current as $$
declare
    has_changed boolean;
    first_held bigint;
begin
    c := _still_writing(c);
    execute format('select from %s for no key update', c.upkeep);
    execute format($sql$
        with given as (
            select given.* from unnest($1, $2, $3) as given(id, revision, language)
            join %1$s as d using (id, revision) where given.language is not null
        ), free as materialized (
            select id from %1$s where id = any(array(select id from given))
            for no key update skip locked
        ), changed as (
            update %1$s as d
            set language = given.language, (facets, typed) = (
                select renewed, _typed_facets(renewed)
                from (select jsonb_build_object('language', given.language) || facets) as f(renewed))
            from given join free using (id)
            where d.id = given.id and d.revision = given.revision
            returning d.id
        )
        select exists (table changed), (select min(id) from given where id not in (table free))
    $sql$, c.documents) into has_changed, first_held using ids, revisions, languages;
    execute format($sql$
        update %s
        set told_to = $1,
            next_terms_version = case when $2 then _terms_version() else next_terms_version end,
            reindexed_to = case when $2 then 0 else reindexed_to end
        where true
    $sql$, c.upkeep) using coalesce(first_held - 1, ids[cardinality(ids)]), has_changed;
    return first_held is null;
end $$;
