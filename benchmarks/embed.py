"""The time of `ragsql.embed`, beside that of a plain sketch of the same model in SQL."""

import json
import random
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.rig import Rig, seconds
from ragsql.aliases import Json
from ragsql.models.embedders import bert

SENTENCE = "how long do we keep the old files on a server after it is full"


def measure(rig: Rig) -> Json:
    rig.collection("embed").ensure()
    calls = {"ragsql.embed": "select ragsql.embed(%s, 'embed')"}
    if rig.data and (sketch := rig.data.parent / "prototypes/embed.sql").exists():
        _load_sketch(rig, sketch)
        calls["sketch"] = "select mini.embed(%s)"

    def time(call: str, text: str) -> float:
        return 1000 * seconds(lambda: rig.connection.execute(call, [text]))

    # Eleven words and the two special tokens.
    texts = [" ".join(random.Random(seed).sample(SENTENCE.split(), 11)) for seed in range(60)]
    times = [[time(call, text) for call in calls.values()] for text in texts]
    return dict(zip(calls, map(median, zip(*times, strict=True)), strict=True))


def _load_sketch(rig: Rig, sketch: Path) -> None:
    def fill(table: str, rows: Iterable[Sequence[object]]) -> None:
        with rig.connection.cursor().copy(f"copy mini.{table} from stdin") as copy:
            for row in rows:
                copy.write_row(
                    [json.dumps(v.tolist()) if isinstance(v, np.ndarray) else v for v in row]
                )

    checkpoint = rig.model.checkpoint
    assert checkpoint.weights
    weights = bert.read_weights(checkpoint.weights, checkpoint.first_position)
    words = weights["embeddings.word_embeddings.weight"]
    layers = {
        name: weights[f"{name}.weight"]
        for name in (key.removesuffix(".bias") for key in weights if key.endswith(".bias"))
    }
    rig.connection.execute(sketch.read_bytes() + b"; reset search_path")
    fill("pieces", ((piece, words[i]) for piece, i in checkpoint.tokenizer().get_vocab().items()))
    fill("places", enumerate(bert.positions(weights), 1))
    fill(
        "weights",
        ((name, *row) for name, w in layers.items() if w.ndim == 2 for row in enumerate(w)),
    )
    fill(
        "biases",
        (
            (name, weights[f"{name}.bias"], w * 384**0.5 if w.ndim == 1 else None)
            for name, w in layers.items()
        ),
    )
    rig.database.vacuum(["mini.pieces", "mini.places", "mini.weights", "mini.biases"])
