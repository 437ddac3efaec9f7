-- breaking: yes

-- A scope and a turn each have a tenant.
alter type ragsql._scope add attribute tenant text;

alter table ragsql._turns
add tenant text not null default '',
drop constraint _turns_owner_session_turn_audience_key,
add unique (owner, session, turn, audience, tenant);
alter table ragsql._turns alter tenant set statistics 0;

drop function if exists
ragsql._choose_sessions, ragsql._chunks_of_rows, ragsql._few_visible_uris, ragsql._quiet_scope,
ragsql.table_rows;
