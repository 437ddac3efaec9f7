-- functions: 5bc1d78daf3e32ff

-- A quote goes over to the collection that replaces its own, if that has the document.
alter table ragsql._quotes
add is_left_behind boolean not null default false,
add former jsonb not null default '{}';
