"""A BERT as the rows that `ragsql.embed` runs on. See sql/encoder/ for their layout."""

import json
import math
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ragsql.aliases import Json
from ragsql.models.embedders import bert
from ragsql.models.embedders.checkpoint import QUERY_TOKENS, Checkpoint
from ragsql.models.embedders.vectors import Vectors

# Unicode's other planes are unassigned or private, and a tokenizer treats each stretch alike.
_CODE_POINTS = (
    range(1, 0xD800),
    range(0xE000, 0x40001),
    range(0xE0000, 0xE0200),
    (0xF0000, 0xFFFFE, 0x100000, 0x10FFFE),
)
_PIECES_AT_ONCE = 10_000


class Export:
    def __init__(self, checkpoint: Checkpoint, weights: Path) -> None:
        self.checkpoint = checkpoint
        self.tokenizer = checkpoint.tokenizer()
        self.vocabulary: Json = json.loads(self.tokenizer.to_str())["model"]
        self.weights = bert.read_weights(weights, checkpoint.first_position)

    @property
    def has_known_tokenizer(self) -> bool:
        return (
            self.vocabulary["type"] in ("WordPiece", "Unigram")
            and self.tokenizer.normalizer is not None
        )

    def config(self) -> Json:
        opening, closing = self.tokenizer.encode("").tokens
        specials = (token.content for token in self.tokenizer.get_added_tokens_decoder().values())
        config = {
            "layers": self.checkpoint.config["num_hidden_layers"],
            "heads": self.checkpoint.config["num_attention_heads"],
            "pooling": self.checkpoint.pooling or "mean",
            "prompt": self.checkpoint.prompts.query,
            "max_tokens": min(QUERY_TOKENS, self.checkpoint.max_tokens),
            "opening": opening,
            "closing": closing,
            "special_pattern": "|".join(map(re.escape, specials)),
            "longest_piece": max(map(len, self.tokenizer.get_vocab())),
        }
        if self.vocabulary["type"] == "WordPiece":
            config["unknown"] = self.vocabulary["unk_token"]
            config["longest_word"] = self.vocabulary["max_input_chars_per_word"]
        else:
            config["unknown"] = self.tokenizer.id_to_token(self.vocabulary["unk_id"])
            config["keeps_last_space"] = self.tokenizer.encode("0 ").tokens[-2] == "▁"
            config["unknown_log_probability"] = min(p for _, p in self.vocabulary["vocab"]) - 10
        return config

    def letters(self) -> Iterator[tuple[int, str]]:
        """What the tokenizer does to each character, found by trying it between two others."""
        normalize = self.tokenizer.normalizer.normalize_str
        split = self.tokenizer.pre_tokenizer.pre_tokenize_str
        previous = None
        for code in chain(*_CODE_POINTS):
            letter = chr(code)
            words = " ".join(word.removeprefix("▁") for word, _ in split(f"0{normalize(letter)}0"))
            template = "%s".join(part.replace("%", "%%") for part in words[1:-1].split(letter))
            if template != previous:
                yield code, (previous := template)

    def parts(self) -> Iterator[Json]:
        """The weights, each part as the arguments of `_add_weights`."""
        embeddings = self.weights[bert.WORDS]
        likelihoods = dict(self.vocabulary["vocab"]) if "unk_id" in self.vocabulary else {}
        numbers = self.tokenizer.get_vocab()
        remaining = iter(numbers)
        while pieces := list(islice(remaining, _PIECES_AT_ONCE)):
            yield {
                "pieces": pieces,
                "log_probabilities": [likelihoods.get(piece) for piece in pieces],
                "vectors": embeddings[[numbers[piece] for piece in pieces]].astype(np.float32),
            }
        for name, matrix in self._matrices():
            yield {"matrix": name, "vectors": matrix}

    def _matrices(self) -> Iterator[tuple[str, Vectors]]:
        config = self.checkpoint.config
        head_size = config["hidden_size"] / config["num_attention_heads"]
        yield "positions", bert.positions(self.weights)[:QUERY_TOKENS]
        yield "embeddings.norm", self._norm("embeddings")
        for number in range(config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            attention = f"{layer}.attention"
            yield f"{number}.query", self._linear(f"{attention}.self.query") / math.sqrt(head_size)
            yield f"{number}.key", self._linear(f"{attention}.self.key")
            yield f"{number}.value", self._linear(f"{attention}.self.value")
            yield f"{number}.attended", self._linear(f"{attention}.output.dense")
            yield f"{number}.attended.norm", self._norm(f"{attention}.output")
            yield f"{number}.expand", self._linear(f"{layer}.intermediate.dense") / math.sqrt(2)
            yield f"{number}.output", self._linear(f"{layer}.output.dense", 1 / math.sqrt(2))
            yield f"{number}.output.norm", self._norm(f"{layer}.output")

    def _linear(self, name: str, input_scale: float = 1) -> Vectors:
        matrix, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return np.column_stack([matrix * input_scale, bias])

    def _norm(self, name: str) -> Vectors:
        scale, shift = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return np.stack([scale * math.sqrt(len(scale)), shift])
