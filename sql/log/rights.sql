-- What every role may do with one of the log's views. The tables behind them are the owner's.
create or replace function ragsql._log_rights(relation name) returns text
language sql immutable parallel safe
return case relation
    when '_open_logs' then 'select'
    when '_new_searches'
        then 'insert (collection, query, milliseconds, confidence, uris, app_user, tenant, turn_id)'
    when '_expired_searches' then 'delete'
    when '_users_searches' then 'delete'
end;
