-- functions: e9aef166b9e05c28

-- A collection that gave way in a swap is marked until it has lost its grants.
alter table ragsql._collections
add replaced_in xid,
add replaced_at timestamptz;

drop function if exists
ragsql._among, ragsql._each_among, ragsql._policy_settings, ragsql._search, ragsql._unfinished;
