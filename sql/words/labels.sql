-- What a document gives to the terms of its parents and chunks.

-- The terms that a parent and its chunks get besides those of their own text: from the title and
-- headings in its prefix, and from its document's file name, tags, aliases and description.
-- Their text is to be stemmed as these are, in the language of `tag`.
--
-- A document's first parent gets the `opening` ones, where the title's terms have the weight B. If
-- all its parents did, a long document would fill the list of hits by its title alone. A file's
-- name that only stands in for a title is not in the prefix, and gets no weight.
create or replace function ragsql._labels(
    c ragsql._collections, document_ids bigint[], prefixes text[],
    documents ragsql._documents[] default null
) returns table (
    document_id bigint, prefix text, headings text, labels tsvector, opening tsvector, tag text,
    stemmer regconfig
)
language plpgsql stable set search_path from current set enable_seqscan = off as $$
declare
    max_characters constant integer := 2000;
begin
    return query execute format($sql$
        with document as materialized (
            select id, tag, stemmer, left(title, 20) as title_start,  -- A prefix may be cut.
                   case when file_uri is null then left(title, $3) end as title,
                   case when title <> '' then tsvector_to_array(
                       _tagged(_lexemes(left(title, $3), stemmer), tag)) else '{}' end as in_title,
                   (select left(string_agg(value #>> '{}', ' '), $3)
                    from jsonb_path_query(metadata, '$.keyvalue() ? (
                        @.key like_regex "^(tags|alias|aliases|description)$" flag "i"
                    ).value[*]') as value) as tags,
                   case when uri = file_uri or uri ^@ (file_uri || '/')
                       then split_part(uri, '/', -1) end as file_name
            from %s, _tag($4, language) as tag, _stemmer($4, tag) as stemmer where id = any($1)
        ), labelled as materialized (
            select id, prefix, headings, tag, stemmer,
                   case when headings ^@ title_start then in_title else '{}' end as in_title,
                   _tagged(_lexemes(left(concat_ws(' ', headings, file_name, tags), $3), stemmer), tag)
                   || case tag when '' then '' else tag || ':1' end::tsvector as labels
            from (select distinct * from unnest($1, $2)) as parent(id, prefix)
            join document using (id), coalesce(nullif(prefix, ''), title, '') as headings
        )
        select id, prefix, headings, labels, setweight(labels, 'B', in_title), tag, stemmer
        from labelled
    $sql$, case when documents is null then c.documents else 'unnest($5)' end)
    using document_ids, prefixes, max_characters, c, documents;
end $$;
