-- What every role may do with one of the chat's views. The tables behind them are the owner's.
create or replace function ragsql._chat_rights(relation name) returns text
language sql immutable parallel safe
return case relation
    when 'sessions'
        then 'select, delete,
              insert (owner, session, turn, collection, question, model, scope, started_at)'
    when '_running_turns'
        then 'select (id),
              update (answer, messages, sources, warnings, error, status, finished_at, rests_on)'
    when '_new_quotes'
        then 'insert (turn_id, collection_id, document_id, uri, parent_id, title, passage, newest,
                      documents)'
    when '_quotes_to_check' then 'select'
    when '_quotes_to_lose' then 'select (id), update (is_lost, uri, title, passage)'
    when '_turns_to_erase' then 'update (is_erased)'
    when '_unused_quotes' then 'select, delete'
end;
