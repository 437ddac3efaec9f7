-- A match in a document's title outranks a passing mention in another's text.

-- How well a title matches a query, from 0 to 1, given the terms of its document's first parent.
-- It is 1 if the title holds every word. A part counts for far less than its share, and only in a
-- query of a few words, since a question shares some of its words with many a title by chance.
create or replace function ragsql._title_match(lexemes tsvector, clauses ragsql._clause[])
returns table (title_match float8)
language sql immutable parallel safe
begin atomic
    select
        case
            when length(title.terms) > 0 and (clauses[1]).terms <> '{}' then (
                select
                    case
                        when bool_and(title.terms @@ c.test) then 1
                        when count(*) > title.few_words then 0
                        else (sum(c.weight * (title.terms @@ c.test)::integer) / sum(c.weight))
                            ^ count(*)
                    end
                from unnest(clauses) as c
            )
            else 0
        end
    from (select ts_filter(lexemes, '{b}') as terms, 3 as few_words offset 0) as title;
end;
