-- functions: f876196ba9ee0dc7

-- A quote goes over to the collection that replaces its own, if that has the document.
alter table ragsql._quotes
add lacked_by integer,
add former jsonb not null default '{}';
