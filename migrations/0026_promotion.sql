-- functions: 77d8370685407e70

-- A quote goes over to the collection that replaces its own, if that has the document.
alter table ragsql._quotes
add is_left_behind boolean not null default false,
add former jsonb not null default '{}';
