-- breaking: yes
-- functions: 5752ab380ddb34c9

-- A turn keeps its warnings.
alter table ragsql._turns add warnings jsonb not null default '[]';
alter table ragsql._turns alter warnings set statistics 0;
drop function if exists ragsql._session_turns, ragsql._recall;

drop function if exists ragsql._session_setup;
