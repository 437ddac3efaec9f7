-- functions: 432d3fb3db324833
-- breaking: yes

-- A turn that fails keeps the reason.
alter table ragsql._turns add error text;
alter table ragsql._turns alter error set statistics 0;

drop function if exists ragsql._session_turns, ragsql._recall, ragsql._stored_tables;
