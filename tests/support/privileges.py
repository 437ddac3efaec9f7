"""Every right in a database, read from the catalogs."""

import psycopg

KINDS = {
    "tables": ["select", "insert", "update", "delete", "truncate", "references", "trigger"],
    "sequences": ["usage", "select", "update"],
    "functions": ["execute"],
    "types": ["usage"],
    "schemas": ["usage", "create"],
}

_HELD = """
    with objects (catalog, id, part, schema, kind, owner, acl) as (
        select tableoid, oid, 0, relnamespace, case relkind when 'S' then 's' else 'r' end,
               relowner, relacl from pg_class where relkind in ('r', 'p', 'v', 'm', 'f', 'S')
        union all select r.tableoid, r.oid, attnum, relnamespace, 'c', relowner, attacl
                  from pg_attribute join pg_class as r on r.oid = attrelid
        union all select tableoid, oid, 0, pronamespace, 'f', proowner, proacl from pg_proc
        union all select tableoid, oid, 0, typnamespace, 'T', typowner, typacl from pg_type
                  where typcategory <> 'A'
        union all select tableoid, oid, 0, oid, 'n', nspowner, nspacl from pg_namespace)
    select (pg_identify_object(catalog, id, part)).identity, kind,
           case grantee when owner then 'its owner' else grantee::regrole::text end,
           privilege_type, is_grantable
    from objects, aclexplode(coalesce(acl, acldefault(kind::"char", owner)))
    where schema::regnamespace::text = any(%s)"""

_DEFAULTS = """select defaclrole, defaclnamespace, defaclobjtype, array(
                   select unnest(defaclacl)::text order by 1)::text from pg_default_acl"""


def held(url, *schemas):
    with psycopg.connect(url) as connection:
        return set(connection.execute(_HELD, [list(schemas)]))


def defaults(url):
    with psycopg.connect(url) as connection:
        return set(connection.execute(_DEFAULTS))


def generous(*roles):
    """SQL after which these roles get every right on whatever is made."""
    names = ", ".join(roles)
    return "".join(f"alter default privileges grant all on {kind} to {names};" for kind in KINDS)
