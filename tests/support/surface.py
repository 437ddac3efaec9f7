"""What a program can reach, as lines of text. `tests/surface.txt` has those that are promised."""

import inspect
import re
import typing

import click

import ragsql
import ragsql.django
from ragsql.cli import main


def commands(group=main, prefix=""):
    found = {}
    for name, command in group.commands.items():
        is_group = isinstance(command, click.Group)
        found |= commands(command, f"{name} ") if is_group else {prefix + name: command}
    return found


def flags():
    for name, command in commands().items():
        yield f"command {name}"
        for parameter in command.params:
            if isinstance(parameter, click.Option):
                for flag in (*parameter.opts, *parameter.secondary_opts):
                    yield f"command {name} {flag}"
                    for choice in getattr(parameter.type, "choices", ()):
                        yield f"command {name} {flag} {choice}"


def python(client):
    for name in ragsql.__all__:
        yield from _members(name, getattr(ragsql, name))
    for name in ragsql.django.__all__:
        thing = getattr(ragsql.django, name)
        yield f"python django.{name}"
        yield from _parameters(f"django.{name}", thing)
    for owner in (client, ragsql.AsyncClient(client)):
        for name in dir(owner):
            part = getattr(owner, name)
            if not name.startswith("_") and type(part).__module__.startswith("ragsql."):
                yield from _members(f"{type(owner).__name__}.{name}", type(part))


def _members(name, thing):
    yield f"python {name}"
    if inspect.isfunction(thing):
        yield from _parameters(name, thing)
    elif inspect.isclass(thing):
        for member in {*vars(thing), *inspect.get_annotations(thing)}:
            if not member.startswith("_"):
                yield from _members(f"{name}.{member}", getattr(thing, member, None))


def _parameters(name, function):
    from ragsql.agent import AgentOptions
    from ragsql.ingest.paths.request import IngestOptions

    for place, p in enumerate(inspect.signature(function).parameters.values()):
        if p.kind is p.VAR_KEYWORD and name.endswith(("find", "describe", "django.search")):
            yield f"python {name}(**request)"
        elif p.kind is p.VAR_KEYWORD:
            options = AgentOptions if name.endswith("agent") else IngestOptions
            yield from (f"python {name}({key}=)" for key in typing.get_type_hints(options))
        elif p.name != "self":
            position = "" if p.kind is p.KEYWORD_ONLY else f"{place}: "
            default = "" if p.default is p.empty else f"={p.default!r}"
            yield f"python {name}({position}{p.name}{default})"


def sql(connection):
    rows = connection.execute(
        """select format('sql %s(%s) %s', proname, pg_get_function_arguments(oid),
                         pg_get_function_result(oid))
           from pg_proc where pronamespace = 'ragsql'::regnamespace and proname !~ '^_'
           union all
           select unnest(array['request ', 'option ']) || key
           from jsonb_object_keys(ragsql._request_keys()) as key
           union all
           select format('sql %s %s: %s %s', relname, attnum, attname, atttypid::regtype)
           from pg_class as r join pg_attribute on attrelid = r.oid
           where relnamespace = 'ragsql'::regnamespace and relname !~ '^_' and attnum > 0
               and relkind in ('r', 'v', 'c')"""
    )
    return [line for (line,) in rows]


def keys(path, value):
    """The keys of a command's JSON. Those under `metadata` and `arguments` are the user's own."""
    if isinstance(value, list):
        for item in value:
            yield from keys(f"{path}[]", item)
    elif isinstance(value, dict) and not path.endswith(("metadata", "arguments")):
        for key, item in value.items():
            yield f"json {path}.{key}"
            yield from keys(f"{path}.{key}", item)


def names(line):
    """What the manual must show of a line: its names, without their places, types and defaults."""
    kind, rest = line.split(" ", 1)
    if kind == "sql":
        return re.findall(r"(?:^|\(|[,:] )(\w+)", rest)
    return re.findall(r"[\w@-]+", re.sub(r"\d+: |=.*", "", rest))
