-- What a document gives to the terms of its parents and chunks.

-- The terms that a parent and its chunks get besides those of their own text: from the title and
-- headings in its prefix, and from its document's file name, tags, aliases and description.
-- Their text is to be stemmed as these are, in the language of `tag`.
create or replace function ragsql._labels(
    c ragsql._collections, document_ids bigint[], prefixes text[],
    documents ragsql._documents[] default null
) returns table (document_id bigint, prefix text, labels tsvector, tag text, stemmer regconfig)
language plpgsql stable set search_path from current set enable_seqscan = off as $$
declare
    max_characters constant integer := 2000;
begin
    return query execute format($sql$
        with document as materialized (
            select id, _tag($4, language) as tag,
                   case when file_uri is null then left(title, $3) end as title,
                   (select left(string_agg(value #>> '{}', ' '), $3)
                    from jsonb_path_query(metadata, '$.keyvalue() ? (
                        @.key like_regex "^(tags|alias|aliases|description)$" flag "i"
                    ).value[*]') as value) as tags,
                   case when uri = file_uri or uri ^@ (file_uri || '/')
                       then split_part(uri, '/', -1) end as file_name
            from %s where id = any($1)
        )
        select id, prefix, _tagged(_lexemes(left(concat_ws(
            ' ', prefix, case when prefix = '' then title end, file_name, tags), $3), stemmer), tag)
            || case tag when '' then '' else tag || ':1' end::tsvector, tag, stemmer
        from (select distinct * from unnest($1, $2)) as parent(id, prefix)
        join document using (id), _stemmer($4, tag) as stemmer
    $sql$, case when documents is null then c.documents else 'unnest($5)' end)
    using document_ids, prefixes, max_characters, c, documents;
end $$;
