-- What each turn was shown of the documents, and whether its reader may still see that.
-- sql/schema.sql has the three kinds of quote.

-- Whether a text has each line of a passage. A reader may have changed its spaces and its markup.
create or replace function ragsql._has_lines(whole text, passage text) returns boolean
language plpgsql immutable parallel safe as $$
declare
    markup constant text := '[\s[:punct:]]+';
    missing constant text[] := array(
        select line from string_to_table(passage, E'\n') as line where strpos(whole, line) = 0);
begin
    if missing <> '{}' then
        whole := regexp_replace(normalize(whole), markup, '', 'g');
    end if;
    return not exists (
        select from unnest(missing) as line
        where strpos(whole, regexp_replace(normalize(line), markup, '', 'g')) = 0);
end $$;

-- The test that some document which passes `on_document` still holds a quote `q`.
create or replace function ragsql._quote_test(c ragsql._collections, on_document text) returns text
language plpgsql immutable as $$
begin
    return format('exists (select from %s as d where %s and %s)', c.documents, case
        when c.follows is null then 'd.id = q.document_id'
        else format($sql$
            d.uri = q.uri
            and (q.title is null or q.title = d.title
                 or ragsql._has_lines(concat(d.title, E'\n', d.content), q.title))
            and case when exists (select from %s where id = q.parent_id and document_id = d.id)
                then true else ragsql._has_lines(concat(d.title, E'\n', d.content), q.passage) end
        $sql$, c.parents) end, on_document);
end $$;

-- What a document `d` must keep, for a quote of its whole collection to hold. A followed row's edit
-- takes text back, and a file's does not.
create or replace function ragsql._quoted_version(c ragsql._collections) returns text
language sql immutable parallel safe
return case when c.follows is null then 'd.id' else 'd.revision' end;

-- Whether a search in this scope could give the caller all of these now.
create or replace function ragsql._may_see(quotes ragsql._quotes[], scope jsonb) returns boolean
language plpgsql stable set search_path from current set jit = off as $$
declare
    number integer;
    c _collections;
    s _scope;
    holds boolean;
begin
    for number in select distinct collection_id from unnest(quotes) loop
        select * into c from _readable_collections where id = number;
        if not found then
            return false;
        end if;
        s := _scope_of(c, scope);
        execute format($sql$
            select not exists (
                select from unnest($1) as q
                where collection_id = $2 and case
                    when is_lost or lacked_by is not null then true
                    when newest is null then not %s
                    else documents <> (select count(*) from %s as d where %s <= q.newest and %s) end)
        $sql$, _quote_test(c, s.on_document), c.documents, _quoted_version(c),
            case when exists (select from unnest(quotes) where newest is not null)
                then (_whole_scope(c)).on_document else 'false' end)
        into holds using quotes, number;
        if not holds then
            return false;
        end if;
    end loop;
    return true;
exception when syntax_error_or_access_rule_violation or data_exception or plpgsql_error
    or object_not_in_prerequisite_state then
    return false;  -- The search would be refused too, by a grant, a policy or a filter.
end $$;
