-- Reading the keyword index. A postings list names the chunks in which one term has one impact.

-- A query for some `lists` of the terms $1, whose weights are $2. Each has what it adds to its
-- chunks, as a whole number so that sums are the same in any order, and how many postings are worth
-- reading before it. The idf counts twice in that order, as a rare term's lists are heavier and
-- shorter.
--
-- A term in a title gets its part of what search/titles.sql gives a whole match, if the query is
-- short: three words, in two spellings each. What holds all of a longer one needs no help.
create or replace function ragsql._postings_lists(lists text) returns text
language sql stable parallel safe
return format($sql$
    select chunk_ids, size, (64 * idf * impact)::integer as weight,
           sum(size) over (order by idf * idf * impact desc rows unbounded preceding) - size as ahead
    from (select chunk_ids, size, coalesce($2[array_position($1, term)], 1) as idf,
                 case when impact < %2$s then impact
                      when cardinality($1) not between 1 and 6 then impact - %2$s
                      else impact - %2$s + 16 * %3$s / cardinality($1) end as impact
          from %1$s) as weighted
$sql$, lists, ragsql._title_flag(), ragsql._saturated());

-- The `wanted` best chunks in scope, for when the heaviest postings don't name them. The budget
-- grows until there are k, and an exact search has none.
create or replace function ragsql._by_all_postings(
    q ragsql._query, k integer, wanted integer, budget float8
) returns bigint[]
language plpgsql stable set search_path from current set work_mem = '64MB' set enable_seqscan = off
as $$
declare
    s constant _scope := q.scope;
    cost_of_scoring constant integer := 40;  -- A chunk takes as long as so many postings.
    growth constant integer := 8;
    postings bigint;
    ids bigint[];
begin
    if q.is_exact then
        select 'infinity', null into budget, wanted;
    end if;
    if cardinality(s.chunk_ids) <= budget / cost_of_scoring then
        return case s.on_chunk when 'true' then s.chunk_ids
                    else _first_in_scope(s, s.chunk_ids, null) end;
    elsif s.is_guarded then
        return array(select id from _seen_holders(s, q.terms, wanted, null, q.weights, budget));
    end if;
    loop
        -- The plan is made for this list, so it is hashed. coalesce() stops the planner from
        -- estimating how many rows each of its ids lets pass.
        execute format($sql$
            with list as materialized (%s)
            select array(
                select id
                from (select unnest(chunk_ids) as id, weight from list where ahead < $3) as posting
                where $4 is null or coalesce(id = any($4), false)
                group by id order by sum(weight) desc, id
            ), (select coalesce(sum(size), 0) from list)
        $sql$, _postings_lists((q.c).postings || ' where term = any($1)'))
        into ids, postings using q.terms, q.weights, budget, s.chunk_ids;
        ids := _first_in_scope(s, ids, wanted);
        exit when cardinality(ids) >= k or postings <= budget;
        budget := budget * growth;
    end loop;
    return ids;
end $$;
