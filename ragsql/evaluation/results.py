"""What an evaluation gives, saving it, and comparing it with an earlier one."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ragsql.aliases import Json
from ragsql.errors import Error
from ragsql.text import folded

_ROUNDING = 1e-9
_WHICH_FILE = "Name a file that `ragsql eval --save` wrote."


class Evaluation(dict[str, dict[str, float]]):
    """The measures of each kind of search. `questions` has what the reranked one made of each."""

    questions: list[Json]

    def __init__(self, measures: dict[str, dict[str, float]], questions: list[Json]) -> None:
        super().__init__(measures)
        self.questions = questions

    def to_dict(self) -> Json:
        return {**self, "reranked": {**self["reranked"], "questions": self.questions}}

    def save(self, path: str | os.PathLike[str]) -> None:
        """An older run of that name is replaced, and no other file."""
        require_savable(file := Path(path))
        text = json.dumps(self.to_dict(), indent=2, ensure_ascii=False)
        with _writing(file):
            file.write_text(f"{text}\n", encoding="utf-8")

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Evaluation":
        try:
            if run := _parsed(Path(path).read_bytes()):
                return run
        except OSError as error:
            raise Error(f"can't read {path}: {error.strerror}", _WHICH_FILE) from error
        raise Error(f"{path} is no saved run", _WHICH_FILE)

    def against(self, earlier: "Evaluation") -> Json:
        """The questions that got `worse` and `better`, each with what it had `before`, and those
        that are `new` or `gone`. `ndcg@10` is the earlier run's."""
        now, before = dict(_keyed(self)), dict(_keyed(earlier))
        changes = [
            (_change(before[key], outcome), outcome | {"before": before[key]})
            for key, outcome in now.items()
            if key in before
        ]
        changes.sort(key=lambda pair: -abs(pair[0]))
        return {
            "ndcg@10": earlier["reranked"].get("ndcg@10"),
            "worse": [outcome for change, outcome in changes if change < -_ROUNDING],
            "better": [outcome for change, outcome in changes if change > _ROUNDING],
            "new": [now[key]["question"] for key in now if key not in before],
            "gone": [before[key]["question"] for key in before if key not in now],
        }


def require_savable(file: Path) -> None:
    with _writing(file):
        if file.is_file() and file.stat().st_size and not _parsed(file.read_bytes()):
            raise Error(f"{file} exists, and is no saved run", "Choose another name.")


@contextmanager
def _writing(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"can't write {file}: {error.strerror}", "Choose another place.") from error


def _keyed(run: Evaluation) -> Iterator[tuple[object, Json]]:
    """A BEIR set may have one text several times."""
    seen = Counter[object]()
    for outcome in run.questions:
        seen[key := (folded(outcome["question"]), outcome["should_find_nothing"])] += 1
        yield (key, seen[key]), outcome


def _change(before: Json, now: Json) -> float:
    """A loss of rank or of confidence counts, whatever was gained in the other."""
    changes = _merit(now) - _merit(before), float(now["is_confident"] - before["is_confident"])
    return min(changes) if min(changes) < -_ROUNDING else max(changes)


def _merit(outcome: Json) -> float:
    return float(outcome["found_nothing" if outcome["should_find_nothing"] else "ndcg@10"])


def _parsed(data: bytes) -> Evaluation | None:
    try:
        run = json.loads(data)
        questions = run["reranked"].pop("questions")
        run["reranked"].pop("against", None)  # The output of --json will do too.
        is_whole = isinstance(run["reranked"].get("ndcg@10", 0), int | float) and all(
            isinstance(outcome["question"], str)
            and isinstance(outcome["is_confident"], bool)
            and outcome.keys() >= {"rank", "found_nothing", "missing"}
            and _merit(outcome) >= 0
            for outcome in questions
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return Evaluation(run, questions) if is_whole else None
