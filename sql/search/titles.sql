-- A match in a document's title outranks a passing mention in another's text.

-- What a title is tested for: each word of the query, with its weight. One row.
create or replace function ragsql._title_tests(clauses ragsql._clause[])
returns table (tests tsquery[], weights float8[], total float8)
language sql immutable parallel safe
begin atomic
    select
        array_agg(c.test) as tests,
        array_agg(c.weight) as weights,
        coalesce(sum(c.weight), 0) as total
    from unnest(clauses) as c
    where c.terms <> '{}';
end;

-- How well a title matches, from 0 to 1, given the terms of its document's first parent. It is 1 if
-- the title holds every word. A part counts for far less than its share, and only in a query of two
-- or three words, since a question shares some of its words with many a title by chance.
--
-- It runs for every candidate, and a subquery here would slow a search by a tenth.
create or replace function ragsql._title_match(
    lexemes tsvector, tests tsquery[], weights float8[], total float8
) returns float8
language sql immutable parallel safe
return case
    when ts_filter(lexemes, '{b}') @@ all(tests) then 1
    when cardinality(tests) between 2 and 3
        then ((
            case when ts_filter(lexemes, '{b}') @@ tests[1] then weights[1] else 0 end
            + case when ts_filter(lexemes, '{b}') @@ tests[2] then weights[2] else 0 end
            + case when ts_filter(lexemes, '{b}') @@ tests[3] then weights[3] else 0 end
        ) / total) ^ cardinality(tests)
    else 0
end;
