-- BM25: a text scores for each term of the query that it holds, and more for a rare one.

-- BM25's term-frequency factor, with k1 = 1.2 and b = 0.75.
create or replace function ragsql._saturation(frequency float8, length float8, mean_length float8)
returns float8
language sql immutable parallel safe
return frequency * 2.2::float8
/ (frequency + 1.2::float8 * (0.25::float8 + 0.75::float8 * length / mean_length));

-- What that factor nears, however often a text has a term.
create or replace function ragsql._saturated() returns float8
language sql immutable parallel safe
return 2.2;

-- What an impact has more if the term is in the title. It is above any other.
create or replace function ragsql._title_flag() returns integer
language sql immutable parallel safe
return 64;

-- That factor in whole sixteenths, so that the chunks of a term fall into a few postings lists.
create or replace function ragsql._impact(
    positions smallint[], weights text[], length float8, mean_length float8
) returns float8
language sql immutable parallel safe
return round(ragsql._saturation(cardinality(positions), length, mean_length) * 16)
+ case weights[1] when 'B' then ragsql._title_flag() else 0 end;

-- The weight of a term that `holders` of the collection's chunks hold.
create or replace function ragsql._idf(holders float8, chunks float8) returns float8
language sql immutable parallel safe
return ln(1::float8 + (chunks - holders + 0.5::float8) / (holders + 0.5::float8));

create or replace function ragsql._size(
    c ragsql._collections, out chunks float8, out mean_length float8
)
language plpgsql stable as $$
begin
    execute format($sql$
        select coalesce(sum(chunks), 0), greatest(sum(length) / nullif(sum(chunks), 0), 1) from %s
    $sql$, c.totals) into chunks, mean_length;
end $$;

-- BM25 of a text, and the weight of the terms that it holds. A table, so that it is inlined.
create or replace function ragsql._bm25(
    lexemes tsvector, length integer, mean_length float8, terms text[], idfs float8[]
) returns table (score float8, matched float8)
language sql immutable parallel safe
begin atomic
    select
        coalesce(sum(
            idfs[array_position(terms, t.lexeme)]
            * ragsql._saturation(cardinality(t.positions), length, mean_length)
        ), 0) as score,
        coalesce(sum(idfs[array_position(terms, t.lexeme)]), 0) as matched
    from unnest(ts_filter(setweight(lexemes, 'A', terms), '{a}')) as t;
end;
