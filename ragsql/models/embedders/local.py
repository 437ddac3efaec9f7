"""Embedding in this process, on ONNX Runtime."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from ragsql.errors import Error
from ragsql.models.embedders.checkpoint import QUERY_CHARACTERS, QUERY_TOKENS, Checkpoint
from ragsql.models.embedders.vectors import Vectors, in_halves, unit

_POOLED = "sentence_embedding"  # The output of a graph that does its own pooling.
_CACHE = "past_key_values"  # A decoder's inputs for the tokens before these, of which we have none.
_ELSEWHERE = "Serve it through Ollama instead, and name it as ollama:MODEL."


class LocalEmbedder:
    """Chunks run in int8, which is twice as fast, and queries in fp32, as they do in SQL."""

    def __init__(self, name: str, folder: Path) -> None:
        self.checkpoint = Checkpoint(name, folder)
        self._tokenizer = self.checkpoint.tokenizer()
        self._prompts, self._pooling = self.checkpoint.prompts, self.checkpoint.pooling
        self._max_tokens = self.checkpoint.max_tokens
        self._sessions: dict[bool, onnxruntime.InferenceSession] = {}
        self._words: Vectors | None = None  # The vocabulary's vectors, if the graph is ours.
        self._lock = threading.Lock()

    @cached_property
    def dimensions(self) -> int:
        if self.checkpoint.weights:
            return int(self.checkpoint.config["hidden_size"])
        return len(self.embed_query("size"))

    @cached_property
    def token_limit(self) -> int:
        return self._max_tokens - len(self._tokenizer.encode(self._prompts.document))

    def token_starts(self, text: str) -> list[int]:
        return [
            start for start, _ in self._tokenizer.encode(text, add_special_tokens=False).offsets
        ]

    def embed_each(
        self, texts: Sequence[str], dimensions: int, check: Callable[[], None]
    ) -> Iterator[Vectors | Error]:
        fault = Error(
            f"the embedder {self.checkpoint.name} gives NaN for a text here",
            "Change that text or leave it out, or use another embedder.",
        )
        for vector in self.embed_documents(texts):
            yield vector if np.isfinite(vector).all() else fault

    def embed_documents(self, texts: Sequence[str]) -> Vectors:
        # One text a call, because int8 scales by the batch, and a vector must not depend on it.
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        threads = ThreadPoolExecutor(cores)
        try:
            return np.array(list(threads.map(self._embed_document, texts)))
        finally:
            threads.shutdown(cancel_futures=True)

    def embed_query(self, text: str) -> Vectors:
        return self._run(self.query_ids(text), quantized=False)

    def query_ids(self, text: str) -> list[int]:
        *ids, closing = self._tokenizer.encode(self._prompts.query + text[:QUERY_CHARACTERS]).ids
        return [*ids[: min(QUERY_TOKENS, self._max_tokens) - 1], closing]

    def _embed_document(self, text: str) -> Vectors:
        ids = self._tokenizer.encode(self._prompts.document + text).ids
        if len(ids) > self._max_tokens:  # A chunk that was cut for another model.
            return in_halves(text, self.embed_documents)
        return self._run(ids, quantized=True)

    def _run(self, ids: list[int], quantized: bool) -> Vectors:
        try:
            session = self._session(quantized and self.checkpoint.weights is not None)
            feed = {
                wanted.name: _input(wanted, ids, self._words) for wanted in session.get_inputs()
            }
            outputs = [output.name for output in session.get_outputs()]
            is_pooled = _POOLED in outputs
            output = session.run([_POOLED if is_pooled else outputs[0]], feed)[0][0]
        except Error:
            raise
        except Exception as error:  # ONNX Runtime's errors share no base class.
            reason = " ".join(str(error).split())
            raise Error(f"could not run {self.checkpoint.name}: {reason}", _ELSEWHERE) from error
        if is_pooled:
            return unit(output)
        if self.checkpoint.is_projected:
            raise Error(
                f"{self.checkpoint.name} ends in a Dense layer that its ONNX graph lacks",
                _ELSEWHERE,
            )
        tokens = np.atleast_2d(output)
        is_decoder = any(name.startswith(_CACHE) for name in feed)  # Only its last token sees all.
        match self._pooling or ("last" if is_decoder else "mean"):
            case "cls":
                return unit(tokens[0])
            case "last":
                return unit(tokens[-1])
            case "max":
                return unit(tokens.max(axis=0))
        return unit(tokens.mean(axis=0))

    def _session(self, quantized: bool) -> onnxruntime.InferenceSession:
        with self._lock:
            if quantized not in self._sessions:
                options = onnxruntime.SessionOptions()
                options.intra_op_num_threads = 1
                options.log_severity_level = 4  # It would print the errors that it also raises.
                self._sessions[quantized] = onnxruntime.InferenceSession(
                    self._graph(quantized),
                    options,
                    providers=["CPUExecutionProvider"],
                    disabled_optimizers=["SkipLayerNormFusion"],  # Slower than its two parts.
                )
            return self._sessions[quantized]

    def _graph(self, quantized: bool) -> bytes | str:
        if not (file := self.checkpoint.weights):
            return str(self.checkpoint.graph)

        from ragsql.models.embedders import bert

        weights = bert.read_weights(file, self.checkpoint.first_position)
        self._words = weights[bert.WORDS]
        return bert.graph(self.checkpoint.config, weights, quantized)


def _input(wanted: onnxruntime.NodeArg, ids: list[int], words: Vectors | None) -> NDArray[Any]:
    """What a graph's input is given for one text."""
    kind = wanted.type.removeprefix("tensor(").removesuffix(")")
    dtype = np.dtype("float32" if kind == "float" else kind)
    match wanted.name.partition(".")[0]:
        case "word_vectors" if words is not None:
            return words[ids].astype(dtype)[None]
        case "input_ids":
            return np.array([ids], dtype)
        case "position_ids":
            return np.arange(len(ids), dtype=dtype)[None]
        case "attention_mask":
            return np.ones((1, len(ids)), dtype)
        case "token_type_ids":
            return np.zeros((1, len(ids)), dtype)
        case "use_cache_branch":
            return np.zeros(1, dtype)
        case name if name == _CACHE:  # After the batch's, a size that is not fixed is its length.
            return np.zeros([1, *(n if isinstance(n, int) else 0 for n in wanted.shape[1:])], dtype)
    raise ValueError(f'its graph has an unknown input, "{wanted.name}"')
