-- What a followed table's policies rest on, and so what tells their tenants apart.

-- A setting that is read by its name.
create or replace function ragsql._setting_pattern() returns text
language sql immutable parallel safe
return $re$current_setting\s*\(\s*'([^']+)'(?:::text)?\s*[,)]$re$;

-- The code that these functions and relations run, to any depth: that of functions, views and
-- policies. It is null for what can't be read. The catalog does not say what most functions use, so
-- each name in the code stands for all that has it, outside PostgreSQL's schemas and ragsql's.
create or replace function ragsql._code_behind(functions oid[], relations oid[]) returns setof text
language plpgsql stable set search_path from current set jit = off as $$
declare
    word constant text := '"(?:[^"]|"")+"|\w[\w$]*';
    schemas constant oid[] := array(
        select oid from pg_namespace
        where nspname not in ('pg_catalog', 'information_schema', 'ragsql')
            and not pg_is_other_temp_schema(oid));
    seen_functions oid[] := '{}';
    seen_relations oid[] := '{}';
    codes text[];
begin
    while functions <> '{}' or relations <> '{}' loop
        seen_functions := seen_functions || functions;
        seen_relations := seen_relations || relations;
        codes := array(
            select regexp_replace(  -- Less its comments.
                code, $re$('[^']*'|"[^"]*")|--[^\n]*|/\*(?:[^*]|\*+[^*/])*\*+/$re$, '\1', 'g')
            from (
                select case
                    when lanname in ('sql', 'plpgsql') then concat_ws(
                        ' ', pg_get_function_arguments(p.oid), pg_get_function_sqlbody(p.oid), prosrc)
                    when provolatile = 'i' then '' end
                from pg_proc as p join pg_language as l on l.oid = prolang
                where p.oid = any(functions) and pronamespace = any(schemas)
                union all
                select case when relpersistence <> 't' then pg_get_viewdef(oid) end from pg_class
                where oid = any(relations) and (relkind = 'v' or relpersistence = 't')
                union all
                select pg_get_expr(polqual, polrelid) from pg_policy
                where polrelid = any(relations) and polcmd in ('r', '*') and polqual is not null
            ) as written(code));
        return query select unnest(codes);
        with named as (
            select distinct parts[1] as schema, parts[2]::name as name, hit[3] <> '' as is_call
            from unnest(codes) as code,
                 regexp_matches(code, format('(?:(%1$s)\.)?(%1$s)\s*(\(?)', word), 'g') as hit,
                 lateral (select array(
                     select case when part ^@ '"'
                         then replace(substr(part, 2, length(part) - 2), '""', '"')
                         else lower(part collate "C") end
                     from unnest(hit[:2]) as part)) as unquoted(parts)
        ), placed as (
            select name, is_call, n.oid as namespace
            from named join pg_namespace as n on n.oid = any(schemas)
                and (schema is null or nspname = schema)
        )
        select array(select oid from placed join pg_proc on (proname, pronamespace) = (name, namespace)
                     where is_call except select unnest(seen_functions)),
               array(select oid from placed join pg_class on (relname, relnamespace) = (name, namespace)
                     except select unnest(seen_relations))
        into functions, relations;
    end loop;
end $$;

-- The settings that decide which rows of a table the role sees. The list `is_traced` if all the
-- code behind its policies was read, and none of that computes a setting's name, runs text as SQL,
-- or asks about the connection. It `is_whole` if there is also no view or user's function in it.
create or replace function ragsql._policy_settings(
    source regclass, out names text[], out is_whole boolean, out is_traced boolean
)
language plpgsql stable set search_path from current as $$
declare
    named constant text := _setting_pattern();
    untraceable constant text :=
        '\m(current_setting|pg_show_all_settings|\w+_to_xml|currval|lastval|pg_backend_pid'
        '|inet_(client|server)_\w+)\s*\(|\m(pg_settings|pg_stat_activity|pg_temp|system_user)\M'
        '|(^|[\s;])(execute\M|show\s+\S+\s+into\M)';
    codes text[];
    functions oid[];
    views oid[];
begin
    with recursive policy as not materialized (
        select oid, polrelid, polqual from pg_policy
        where polcmd in ('r', '*') and polqual is not null and row_security_active(polrelid)
            and exists (
                select from unnest(polroles) as role where role = 0 or pg_has_role(role, 'usage'))
    ), relation(oid) as (
        select source::oid
        union
        select refobjid
        from relation as r join policy as p on polrelid = r.oid join pg_depend on objid = p.oid
        where (classid, refclassid) = ('pg_policy'::regclass, 'pg_class'::regclass)
    ), test as materialized (
        select pg_get_expr(polqual, polrelid) as code, polqual::text as tree
        from relation as r join policy on polrelid = r.oid
    )
    select
        array(select code from test),
        array(select oid from pg_proc
              where oid = any(array(
                  select (regexp_matches(tree, ':(?:op)?funcid (\d+)', 'g'))[1]::oid from test))
                  and (pronamespace <> 'pg_catalog'::regnamespace and probin is null
                       or provolatile <> 'i'
                       and proname !~ '^(current_setting|pg_has_role|now|concat|date|time)')),
        array(select oid from relation join pg_class using (oid) where relkind not in ('r', 'p'))
    into codes, functions, views;

    is_whole := functions || views = '{}';
    if not is_whole then
        codes := codes || array(select _code_behind(functions, views));
    end if;
    names := array(
        select lower((regexp_matches(code, named, 'gi'))[1]) from unnest(codes) as code
        union all
        select 'session_authorization' from unnest(codes) as code where code ~* '\msession_user\M');
    is_traced := source is not null and not exists (  -- A closed collection's table is not known.
        select from unnest(codes) as code
        where code is null or regexp_replace(code, named, '', 'gi') ~* untraceable);
    is_whole := is_whole and is_traced;
end $$;
