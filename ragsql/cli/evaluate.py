"""`ragsql eval`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ragsql.aliases import Json
from ragsql.cli import options
from ragsql.cli.agent_options import confirm_download, model_options
from ragsql.cli.output import print_json, print_table, say, short_place
from ragsql.cli.progress import progress
from ragsql.errors import Error, UsageError
from ragsql.settings import DEFAULT_COLLECTION
from ragsql.text import counted, one_line, printable

if TYPE_CHECKING:
    from ragsql.evaluation.results import Evaluation

_FILE = click.Path(dir_okay=False, path_type=Path)
_MEASURES = ("ndcg@10", "recall@10", "mrr@10")


@click.command("eval")
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "-c",
    "--collection",
    metavar="NAME",
    help="Default: `default` for a file, and a collection of its own for a folder.",
)
@click.option("--save", type=_FILE, help="Save this run, to compare later ones with.")
@click.option("--against", type=_FILE, help="Name the questions that got worse since a saved run.")
@click.option(
    "--fail-under",
    metavar="X",
    type=click.FloatRange(0, 1),
    help="Exit with 1 if the reranked search's nDCG@10 is below X.",
)
@click.option(
    "--fail-if-found",
    is_flag=True,
    help="Exit with 1 if a question that should find nothing finds something.",
)
@click.option(
    "--fail-if-worse", is_flag=True, help="With --against, exit with 1 if any question got worse."
)
@click.option(
    "--generate",
    metavar="N",
    type=click.IntRange(1, 10_000),
    help="First have the chat model write N questions from the documents, to the new file PATH.",
)
@model_options
@options.embedder
@options.language
@options.as_json
@options.tenant
@options.database
def evaluate(
    path: Path,
    collection: str | None,
    save: Path | None,
    against: Path | None,
    fail_under: float | None,
    fail_if_found: bool,
    fail_if_worse: bool,
    generate: int | None,
    embedder: str | None,
    language: str | None,
    as_json: bool,
    yes: bool,
    **model: Any,
) -> None:
    """Measure search on questions whose answers are known.

    PATH is a CSV or JSONL file with the columns `question` and `document`. A question with no
    document should find nothing. Or it is a BEIR folder, which is ingested first.
    """
    from ragsql.evaluation.results import Evaluation, require_savable

    if fail_under is not None and not fail_under >= 0:
        raise UsageError("--fail-under is not a number", "Give one from 0 to 1.")
    if fail_if_worse and not against:
        raise UsageError("--fail-if-worse needs a run to compare with", "Add --against FILE.")
    if save:
        require_savable(save)
    earlier, rag = Evaluation.load(against) if against else None, options.client()
    if generate:
        name, download = collection or DEFAULT_COLLECTION, yes or confirm_download
        with progress("Writing questions") as update:
            written = rag.generate_questions(
                path, generate, name, download=download, progress=update, **model
            )
        say(f"Wrote {counted(written, 'model-labelled question')} to {path}.")
    with progress("Evaluating") as update:
        run = rag.evaluate(path, collection, embedder=embedder, language=language, progress=update)
    changes = run.against(earlier) if earlier else None
    if as_json:
        told = run.to_dict()
        told["reranked"] |= {"against": changes} if changes else {}
        print_json(told)
    else:
        if not path.is_dir():  # A BEIR set has hundreds.
            _print_questions(run.questions)
        _print_measures(run)
        if changes:
            _print_changes(changes, run, against)
    # A run that fails does not replace the one that it was held against, or the next would pass.
    is_baseline = save and against and save.exists() and save.samefile(against)
    if save and not is_baseline:
        run.save(save)
    _judge(run, fail_under, fail_if_found, changes["worse"] if changes and fail_if_worse else [])
    if save and is_baseline:
        run.save(save)


def _judge(run: "Evaluation", least: float | None, fail_if_found: bool, worse: list[Json]) -> None:
    ndcg = run["reranked"].get("ndcg@10")
    if least is not None and ndcg is None:
        raise Error("there is no nDCG@10, as no question names a document", "Add some that do.")
    if least is not None and ndcg is not None and round(ndcg, 9) < least:
        shown = ndcg if round(ndcg, 3) >= least else f"{ndcg:.3f}"
        raise Error(f"the reranked search's nDCG@10 is {shown}, which is below {least:g}")
    if missing := {name for outcome in run.questions for name in outcome["missing"]}:
        raise Error(
            f"the collection lacks {counted(len(missing), 'document')} that the questions name",
            "Give the end of a uri, as `ragsql documents list` shows it. For a question that "
            "should find nothing, leave the document empty.",
        )
    if fail_if_found and (wrong := [each for each in run.questions if _rank(each) == "wrong"]):
        raise Error(f"{counted(len(wrong), 'question')} that should find nothing found something")
    if worse:
        raise Error(
            f"{counted(len(worse), 'question')} got worse",
            "If that is as it should be, --save a new run to compare with.",
        )


def _print_questions(outcomes: list[Json]) -> None:
    rows = (
        [_rank(each), one_line(each["question"]), _wanted(each), _first(each)] for each in outcomes
    )
    print_table(["rank", "question", "should find", "found first"], rows)
    click.echo()


def _print_measures(run: "Evaluation") -> None:
    print_table(
        ["search", "nDCG@10", "recall@10", "MRR@10", "median ms", "p95 ms"],
        (
            [mode, *(_figure(row.get(key)) for key in _MEASURES)]
            + [f"{row[key]:.1f}" for key in ("median_ms", "p95_ms")]
            for mode, row in run.items()
        ),
    )
    if empty := [each["found_nothing"] for each in run.questions if each["should_find_nothing"]]:
        click.echo(
            f"\nOf {counted(len(empty), 'question')} that should find nothing, {sum(empty)} did."
        )
    for origin, number in Counter(each["origin"] or "" for each in run.questions).items():
        if origin.startswith("model-labelled"):
            share = f"{number:,} of {counted(len(run.questions), 'question')}"
            click.echo(printable(f"\n{share}: {one_line(origin)}. People's own may score lower."))


def _print_changes(changes: Json, run: "Evaluation", file: Path | None) -> None:
    before, now = _figure(changes["ndcg@10"]), _figure(run["reranked"].get("ndcg@10"))
    kinds = ("worse", "better", *(kind for kind in ("new", "gone") if changes[kind]))
    counts = ", ".join(f"{len(changes[kind]):,} {kind}" for kind in kinds)
    click.echo(
        printable(f"\nSince {file}, nDCG@10 went from {before} to {now}.\nQuestions: {counts}.")
    )
    if changes["worse"]:
        print_table(
            ["got worse", "rank was", "rank is", "found first"],
            (
                [one_line(each["question"]), _rank(each["before"]), _worse_rank(each), _first(each)]
                for each in changes["worse"]
            ),
        )


def _rank(outcome: Json) -> str:
    if outcome["should_find_nothing"]:
        return "ok" if outcome["found_nothing"] else "wrong"
    return str(outcome["rank"] or "none")


def _worse_rank(outcome: Json) -> str:
    if outcome["missing"]:
        return f"{_rank(outcome)} (a document is not in the collection)"
    if outcome["rank"] and outcome["before"]["is_confident"] and not outcome["is_confident"]:
        return f"{_rank(outcome)} (now doubtful)"
    is_same = _rank(outcome) == _rank(outcome["before"])
    return _rank(outcome) + " (its other documents fell)" * is_same


def _wanted(outcome: Json) -> str:
    lacking = " (not in the collection)"
    names = (
        short_place(uri) + lacking * (uri in outcome["missing"]) for uri in outcome["documents"]
    )
    return ", ".join(names) or "nothing"


def _first(outcome: Json) -> str:
    if not outcome["found"]:
        return "nothing"
    return short_place(outcome["found"][0]) + " (doubtful)" * bool(outcome["found_nothing"])


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
