declare
    server constant integer := current_setting('server_version_num')::integer / 10000;
    enabled constant text := (select extversion from pg_extension where extname = 'vector');
    pgvector constant text := coalesce(
        enabled, (select default_version from pg_available_extensions where name = 'vector'));
begin
    if server < 16 then
        raise 'this is PostgreSQL %', server using hint = 'Use a server of version 16 or later.';
    elsif current_setting('server_encoding') <> 'UTF8' then
        raise 'this database''s encoding is %', current_setting('server_encoding') using hint =
            'Use one made with: CREATE DATABASE name ENCODING ''UTF8'' TEMPLATE template0';
    elsif (regexp_match(pgvector, '(\d+)\.(\d+)')::integer[] >= '{0,8}') is not true then
        raise '%', coalesce('this server has pgvector ' || pgvector, 'this server lacks pgvector')
            using hint = 'Install pgvector 0.8 or later, then, as a superuser, run: ' || case
                when enabled is null then 'CREATE EXTENSION vector'
                else 'ALTER EXTENSION vector UPDATE'
            end;
    end if;
end;
