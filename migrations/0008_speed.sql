-- breaking: yes
-- functions: e2b61801632aba56

-- A chunk's text is a stretch of its parent's, unless it has one of its own.
alter table ragsql._chunks rename content to own_text;
alter table ragsql._chunks
alter own_text drop not null,
add column start integer,
add column size integer,
add check (own_text is not null or (start is not null and size is not null)) not valid;

-- A matrix is stored in parts that each fit a page, as ragsql._add_matrix cuts them.
alter table ragsql._model_matrices
add column part integer not null default -1,
drop constraint _model_matrices_pkey,
add primary key (model_id, name, part),
set (toast_tuple_target = 8160);

with whole as (delete from ragsql._model_matrices returning *)

insert into ragsql._model_matrices (model_id, name, part, vectors)
select
    whole.model_id,
    whole.name,
    (given.i - 1) / greatest(8000 / (pg_column_size(given.w) + 4), 1) as part,
    array_agg(given.w order by given.i) as vectors
from whole, unnest(whole.vectors) with ordinality as given (w, i)
group by 1, 2, 3
order by 1, 2, 3;

alter table ragsql._model_matrices alter part drop default;

drop function if exists
ragsql._add_and_norm, ragsql._attend, ragsql._linear, ragsql._linear_gelu, ragsql._matrix;

-- A list of postings, as one query weighs it.
create type ragsql._postings_list as (
    chunk_ids bigint[],
    weight integer,  -- what it adds to each of its chunks
    ahead bigint,  -- the postings that are worth reading before it
    postings bigint  -- in all the query's lists
);

drop function if exists
ragsql._evidence, ragsql._matching, ragsql._postings_lists, ragsql._search_with,
ragsql._tables_to_vacuum;
