-- breaking: yes

drop function if exists ragsql._row_test, ragsql._sees_every_row;
