-- Two scripts: one gives this role PostgreSQL's own default privileges, and one brings back what
-- ALTER DEFAULT PRIVILEGES had set. Within one transaction, no other session sees a change.
with kinds (code, acl_code, objects) as (
    values
    ('r', 'r'::"char", 'tables'), ('S', 's', 'sequences'), ('f', 'f', 'functions'),  -- noqa: RF06
    ('T', 'T', 'types'), ('n', 'n', 'schemas'), ('L', 'L', 'large objects')
),

settings as (
    select
        k.objects,
        ' in schema ' || nullif(d.defaclnamespace, 0)::regnamespace as scope,
        d.defaclacl as chosen,
        -- Those for a schema only add to those for the database.
        case d.defaclnamespace when 0 then acldefault(k.acl_code, d.defaclrole) end as usual
    from pg_default_acl as d
    inner join kinds as k on d.defaclobjtype::text = k.code
    where pg_get_userbyid(d.defaclrole) = current_user
),

differences as (
    select
        'alter default privileges' || coalesce(s.scope, '') as command,
        acl.privilege_type || ' on ' || s.objects as privilege,
        case acl.grantee when 0 then 'public' else acl.grantee::regrole::text end as grantee,
        case when acl.is_grantable then 'with grant option' end as passing_on,
        bool_and(side.is_chosen) as is_added
    from settings as s,
        lateral (values (true, s.chosen), (false, s.usual)) as side (is_chosen, items),
        aclexplode(side.items) as acl
    group by s.scope, s.objects, acl.privilege_type, acl.grantee, acl.is_grantable
    having count(*) = 1
),

statements as (
    select
        is_added,
        format('%s grant %s to %s %s;', command, privilege, grantee, passing_on) as giving,
        format('%s revoke %s from %s;', command, privilege, grantee) as taking
    from differences
)

select
    concat(
        string_agg(taking, '') filter (where is_added),
        string_agg(giving, '') filter (where not is_added)
    ) as suspend,
    concat(
        string_agg(taking, '') filter (where not is_added),
        string_agg(giving, '') filter (where is_added)
    ) as resume
from statements
