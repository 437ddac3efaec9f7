-- breaking: yes
-- functions: 3c7fb5b1e1602be5

-- The facets as the numbers and times that they spell. It is null only until a migration ends.
alter table ragsql._documents add column typed jsonb;

-- How many documents hold each type of value under a key. sql/filters/values.sql has the types.
create type ragsql._type_counts as (
    number integer,
    numeral integer,
    code integer,
    boolean integer,
    flag integer,
    time integer,
    duration integer,
    unclear_date integer,
    unclear_number integer,
    text integer
);

drop function if exists ragsql._recency(text, float8);

do $$
declare
    id integer;
begin
    for id in select c.id from ragsql._collections as c loop
        execute format($sql$
            drop index ragsql._documents_%1$s_facets_idx;
            create index on ragsql._documents_%1$s
                using gin (facets jsonb_path_ops, typed jsonb_path_ops) with (fastupdate = off);
        $sql$, id);
    end loop;
end $$;
