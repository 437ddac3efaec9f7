"""Asks sets of questions, and prints how often the agent is right and how soon it starts to answer.

Each answer is added to --output at once, and a question that is there already is not asked again.
Only ragsql's public API is used, so PYTHONPATH may name an earlier release.
"""

import json
import time
from contextlib import ExitStack, suppress
from datetime import date
from pathlib import Path
from typing import Any

import click
import dry
import folders
import report
import sets
from cases import Case
from report import Asked, Record

import ragsql

# Asked before the facts, and not timed, so that the server has the start of the prompt cached.
_WARM_UP = "What colour is the front door?"


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("names", nargs=-1, required=True, type=click.Choice(sets.NAMES))
@click.option("--output", type=Path, required=True, help="A JSONL file, for one model and release.")
@click.option("--beside", type=click.Path(exists=True, path_type=Path), help="Another's output.")
@click.option("--model")
@click.option("--base-url")
@click.option("--context", type=int)
@click.option("--option", "options", multiple=True, metavar="KEY=VALUE")
@click.option("--kind", "kinds", multiple=True, help="Only questions of this kind.")
@click.option("--number", "-n", "numbers", multiple=True, type=int, help="Only this question.")
@click.option("--seed", default=0, help="Of a generated folder.")
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="Holds the public sets.")
@click.option("--half", type=click.Choice(["tune", "report"]), default="tune")
@click.option("--count", default=30, help="Questions with an answer, from a public set.")
@click.option("--keep", type=Path, default="build/chat", help="Where generated folders go.")
@click.option("--again", is_flag=True, help="Ask even what has been answered.")
@click.option("--dry", "is_dry", is_flag=True, help="With no model: is the evidence sent to it?")
def main(names: tuple[str, ...], **given: Any) -> None:
    if not given["data"] and set(names) & set(sets.PUBLIC):
        raise click.UsageError("The public sets need --data. See benchmarks/README.md.")
    click.echo(f"Measuring {Path(ragsql.__file__).parent}", err=True)
    given["output"].parent.mkdir(parents=True, exist_ok=True)
    model = {key: given[key] for key in ("model", "base_url", "context")}
    model |= {"options": dict(map(_option, given["options"])), "download": True}
    with ExitStack() as stack:
        listener = stack.enter_context(dry.listening()) if given["is_dry"] else None
        if listener:
            model |= {"model": "dry", "base_url": listener.url}
        for name in names:
            variant = _variant(name, given)
            _ask_all(name, variant, given, model, listener)
            ours, theirs = (
                _saved(given[key], name, variant, given) for key in ("output", "beside")
            )
            click.echo(f"{name} {variant}")
            for line in report.measures(ours, theirs):
                click.echo(f"  {line}")


def _option(text: str) -> tuple[str, Any]:
    key, _, value = text.partition("=")
    with suppress(ValueError):
        return key, json.loads(value)
    return key, value


def _variant(name: str, given: dict[str, Any]) -> str:
    if name in sets.PUBLIC:
        return f"{given['half']}_{given['count']}"
    return "" if name == "conversations" else f"{date.today():%Y%m%d}_{given['seed']}"


def _saved(file: Path | None, name: str, variant: str, given: dict[str, Any]) -> Asked:
    """The last answer to each question. One from another day's folder is held against that folder,
    so a run can be resumed or marked again on a later day."""
    found = {}
    for record in map(json.loads, file.read_text().splitlines() if file and file.exists() else ()):
        part = 0 if name in sets.PUBLIC else -1  # The half, or the seed.
        is_ours = record["set"] == name and ("prompts" in record) == given["is_dry"]
        if is_ours and record["variant"].split("_")[part] == variant.split("_")[part]:
            cases = sets.cases(name, variant if part == 0 else record["variant"], given["data"])
            for number, case in enumerate(cases, 1):
                if case.question == record["question"]:
                    found[number] = case, record | {"number": number}
    return [found[number] for number in sorted(found)]


def _sessions(cases: list[Case]) -> list[dict[int, Case]]:
    sessions: list[dict[int, Case]] = []
    for number, case in enumerate(cases, 1):
        if not case.follows:
            sessions.append({})
        sessions[-1][number] = case
    return sessions


def _ask_all(
    name: str,
    variant: str,
    given: dict[str, Any],
    model: dict[str, Any],
    listener: dry.Listener | None,
) -> None:
    saved = [] if given["again"] or listener else _saved(given["output"], name, variant, given)
    done = {record["number"] for _, record in saved if not record["error"]}

    def is_due(number: int, case: Case) -> bool:
        is_chosen = case.kind in given["kinds"] or number in given["numbers"]
        return number not in done and (is_chosen or not (given["kinds"] or given["numbers"]))

    sessions = _sessions(sets.cases(name, variant, given["data"]))
    if not (due := [s for s in sessions if any(is_due(*turn) for turn in s.items())]):
        return
    corpus = sets.corpus(name, variant, given["data"], given["keep"])
    collection = corpus.name if name in folders.SETTINGS else name
    with ragsql.connect() as rag, given["output"].open("a") as output:
        if failed := rag.ingest(corpus, collection, uri_prefix="").failed:
            raise click.ClickException(f"{len(failed)} files of {corpus} could not be ingested.")
        if not listener and any(case.kind == "fact" for s in due for case in s.values()):
            _ask(rag, collection, None, _WARM_UP, model)
        for turns in due:
            session = None
            for number, case in turns.items():
                record = {"set": name, "variant": variant, "number": number, "kind": case.kind}
                record |= _ask(rag, collection, session, case.question, model)
                record |= {"prompts": listener.take()} if listener else {}
                session = record.pop("session")
                print(json.dumps(record | {"truth": repr(case.truth)}), file=output, flush=True)
                verdict = "ok" if report.passes(case, record) else record["error"] or "missed"
                verdict = "not checked" if listener and not case.evidence else verdict
                click.echo(f"{number} {case.kind}: {verdict}, {record['seconds']:.0f} s", err=True)


def _ask(
    rag: Any, collection: str, session: str | None, question: str, model: dict[str, Any]
) -> Record:
    """The time includes setting up the agent, as that of `ragsql ask` does."""
    record = {"question": question, "said": "", "warnings": [], "error": None, "first_word": None}
    start = time.perf_counter()
    try:
        for event in rag.agent(session, collection=collection, **model).stream(question):
            if isinstance(event, str) and event.strip() and not record["first_word"]:
                record["first_word"] = time.perf_counter() - start
        session = event.session
        record |= {
            "said": event.text,
            "warnings": list(event.warnings),
            "sources": [source.uri for source in event.sources],
            "steps": [[call.name, call.arguments, result.content] for call, result in event.steps],
        }
    except ragsql.Error as error:
        record["error"] = str(error)
    return record | {"session": session, "seconds": time.perf_counter() - start}


if __name__ == "__main__":
    main()
