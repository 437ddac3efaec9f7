declare
    place regnamespace;
begin
    begin  -- Only trying tells: a host may trust the extension, or let a role of its own make it.
        create extension if not exists vector;
    exception when insufficient_privilege then
        raise 'pgvector is not enabled in this database, and role "%" may not enable it',
            current_user using hint = 'As a superuser, run: CREATE EXTENSION vector';
    end;
    select extnamespace into place from pg_extension where extname = 'vector';
    if not has_schema_privilege(place, 'usage') then
        raise 'role "%" may not use the schema %, which holds pgvector', current_user, place
            using hint = format(
                'As its owner, run: GRANT USAGE ON SCHEMA %s TO %I', place, current_user);
    end if;
end;
