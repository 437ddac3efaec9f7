-- What a search box shows of a hit beside its columns: a link, and highlights.

create or replace function ragsql._percent_encoded(path bytea, kept text) returns text
language plpgsql immutable parallel safe as $$
begin
    if encode(path, 'escape') ~ format('^[%s]*$', kept) then
        return encode(path, 'escape');
    end if;
    return (
        select string_agg(case when chr(byte) collate "C" ~ format('[%s]', kept) then chr(byte)
                               else '%' || upper(lpad(to_hex(byte), 2, '0')) end, '' order by i)
        from generate_series(0, length(path) - 1) as i, get_byte(path, i) as byte);
end $$;

-- An address that opens a hit at its place: on the web if its uri is there, and else in its file.
create or replace function ragsql._link(
    h ragsql.hit, f ragsql._files, anchor text, snippet_line integer
) returns text
language plpgsql immutable set search_path from current as $$
declare
    in_path constant text := 'A-Za-z0-9/._~-';
    in_url constant text := '][!#$%&()*+,:;=?@' || in_path;
    address constant text := case
        when f.location is null and f.uri is not null then f.uri  -- It was fetched from there.
        when f.uri_prefix ~* '^https?://'
            then _percent_encoded(convert_to(f.uri_prefix, 'utf8'), in_url) || _percent_encoded(
                convert_to(substr(f.uri, length(f.uri_prefix) + 1), 'utf8'), in_path)
        when f.location is not null then 'file://' || _percent_encoded(f.location, in_path)
        when h.uri ~* '^https?://' then _percent_encoded(convert_to(h.uri, 'utf8'), in_url)
    end;
    is_in_archive constant boolean := h.uri ^@ (f.uri || '/');
    line constant integer := case when h.heading is null then snippet_line else h.start_line end;
begin
    return address || coalesce(case when strpos(address, '#') = 0 and is_in_archive is not true then coalesce(
        '#page=' || h.page,
        '#' || _percent_encoded(convert_to(anchor, 'utf8'), in_path),
        case when f.uri is not null then '#L' || line end) end, '');
end $$;

-- Those of the hits that are a collection's, as JSON with their links and highlights.
create or replace function ragsql._shown(c ragsql._collections, terms text[], hits ragsql.hit[])
returns setof jsonb
language plpgsql stable set search_path from current set enable_seqscan = off as $$
begin
    hits := array(select h from unnest(hits) as h where h.collection = c.name);
    return query execute format($sql$
        with marked as materialized (  -- The contents, and then the titles.
            select * from _highlights(
                $2, $3, array(select content from unnest($1)) || array(select title from unnest($1)),
                array(select parent_id from unnest($1 || $1)))
        )
        select to_jsonb($1[number]) || jsonb_build_object(
            'highlights', coalesce(in_content.highlights, '[]'),
            'title_highlights', coalesce(in_title.highlights, '[]'),
            'snippet_lines', (select array[start_line, end_line] where start_line is not null),
            'stale', stale_reason,
            'dated', dated,
            'link', _link($1[number], (select f::_files from %s as f where uri = file_uri),
                          (select anchor from %s where id = ($1[number]).parent_id),
                          coalesce(start_line, ($1[number]).start_line)))
        from generate_subscripts($1, 1) as number
        left join lateral (
            select file_uri, stale_reason, facets ->> 'dated' as dated
            from %s where id = ($1[number]).document_id offset 0
        ) as d on true
        left join lateral (
            select start_line, end_line from %s where id = ($1[number]).chunk_id offset 0) as k on true
        left join marked as in_content using (number)
        left join marked as in_title(place) on in_title.place = number + cardinality($1)
    $sql$, c.files, c.parents, c.documents, c.chunks) using hits, c, terms;
end $$;

-- The words of any text that a query would mark.
create or replace function ragsql._matching_words(c ragsql._collections, query text, content text)
returns text[]
language plpgsql stable set search_path from current set client_min_messages = warning as $$
declare
    q constant _query := _with_text(_query_for(_scope_of(c)), _query_text(query), false);
    terms constant text[] := q.terms || array(select unnest(one.terms) from unnest(q.clauses) as one);
begin
    return array(
        select word from unnest(q.languages) as tag, _marked_words(c, terms, array[content], tag)
        union
        select substr(content, start::integer + 1, (stop - start)::integer)
        from _marked_spellings(terms, content, _stemmer(c, q.language)));
end $$;
