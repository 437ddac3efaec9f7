"""A sentence-transformers model's files, from huggingface.co or a folder, and what they say."""

import json
import logging
import posixpath
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from ragsql import settings
from ragsql.aliases import Json
from ragsql.errors import Error, OutageError
from ragsql.models.embedders.prompts import Prompts, known_prompts

log = logging.getLogger(__name__)

QUERY_TOKENS = 128  # A query is cut here, in Python and in SQL alike.
QUERY_CHARACTERS = 10_000

FETCHED = "embedders"  # The folder of ragsql's own cache that `ragsql fetch` fills.

_WEIGHTS = "model.safetensors"
_PROMPTS = "config_sentence_transformers.json"
_GRAPHS = ("onnx/model.onnx", "model.onnx")
_SMALL_GRAPH = 50e6  # Bytes. A larger one has its weights inside, and is slow to read.
_ROBERTAS = ("roberta", "xlm-roberta", "camembert")
_POOLINGS = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max", "lasttoken": "last"}
_CHOICES = "Name a model on huggingface.co, a folder, ollama:MODEL or openai:MODEL."


class Checkpoint:
    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.folder = name, folder
        if not _is_complete(self.folder):
            raise Error(
                f"{name} has no model that ragsql can run",
                "It needs config.json, tokenizer.json, and either the model.safetensors of a BERT "
                "or RoBERTa with no Dense layer, or an onnx/model.onnx.",
            )
        self.config: Json = _json(self.folder, "config.json")
        self.is_projected = _is_projected(self.folder)

    @cached_property
    def weights(self) -> Path | None:
        """The weights of a plain BERT, which is all that can run in SQL."""
        file = self.folder / _WEIGHTS
        return file if _is_bert(self.folder) and file.exists() else None

    @property
    def first_position(self) -> int:
        """RoBERTa is a BERT that counts positions from after its padding token's id."""
        is_bert = self.config["model_type"] == "bert"
        return 0 if is_bert else int(self.config.get("pad_token_id", 1)) + 1

    @property
    def graph(self) -> Path:
        return next(self.folder / name for name in _GRAPHS if (self.folder / name).exists())

    @property
    def pooling(self) -> str | None:
        """How the tokens' vectors become one, if the model says."""
        config = _json(self.folder, "1_Pooling/config.json")
        chosen = (mode for key, mode in _POOLINGS.items() if config.get(f"pooling_mode_{key}"))
        named: str | None = config.get("pooling_mode")
        return next(chosen, named and _POOLINGS.get(named, named))

    @cached_property
    def prompts(self) -> Prompts:
        """A folder may have any name, so those of where it came from count too."""
        given = _json(self.folder, _PROMPTS).get("prompts") or {}
        stated = Prompts(given.get("query", ""), given.get("document") or given.get("passage", ""))
        origins = [str(self.config.get("_name_or_path")), *re.findall("models--[^/]+", self.name)]
        found = next(filter(any, [stated, *map(known_prompts, [self.name, *origins])]), None)
        if not found and Path(self.name).is_absolute() and not (self.folder / _PROMPTS).exists():
            log.warning(
                "%s is used with no prefix on queries or documents. If it needs one, state it in %s"
                ' as {"prompts": {"query": "…", "document": "…"}}. If not, write {} there.',
                self.name,
                _PROMPTS,
            )
        return found or Prompts()

    @property
    def max_tokens(self) -> int:
        trained = _json(self.folder, "sentence_bert_config.json").get("max_seq_length")
        return int(trained or min(self.config.get("max_position_embeddings", 512), 512))

    def tokenizer(self) -> Tokenizer:
        """Without the padding and truncation that its file may ask for."""
        tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer


def _json(folder: Path, name: str) -> Any:
    try:
        return json.loads((folder / name).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except ValueError as error:
        raise Error(f"{folder / name} is damaged", "Get the model again.") from error


def _is_projected(folder: Path) -> bool:
    return any("Dense" in module["type"] for module in _json(folder, "modules.json"))


def _is_bert(folder: Path) -> bool:
    config = _json(folder, "config.json")
    # The largest RoBERTas pass the 2 GB that a graph may have in memory.
    is_small_roberta = config.get("model_type") in _ROBERTAS and config["hidden_size"] <= 768
    return (
        (config.get("model_type") == "bert" or is_small_roberta)
        and config.get("hidden_act") == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not _is_projected(folder)
    )


def _is_complete(folder: Path) -> bool:
    runnable = (_WEIGHTS, *_GRAPHS) if _is_bert(folder) else _GRAPHS
    return (folder / "tokenizer.json").exists() and any((folder / f).exists() for f in runnable)


def _missing_data(folder: Path) -> set[str]:
    """The files in which a graph keeps its weights, under any name, that the folder lacks."""
    names = set()
    for name in _GRAPHS:
        if (file := folder / name).exists() and file.stat().st_size < _SMALL_GRAPH:
            import onnx

            with suppress(Exception):  # If it is damaged, running it will say so.
                graph = onnx.load(file, load_external_data=False).graph
                constants = (attribute.t for node in graph.node for attribute in node.attribute)
                names |= {
                    posixpath.normpath(posixpath.join(posixpath.dirname(name), entry.value))
                    for tensor in (*graph.initializer, *constants)
                    for entry in tensor.external_data
                    if entry.key == "location"
                }
    return {name for name in names if not (folder / name).exists()}


def _cached(repository: str, revision: str | None, cache: Path | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    with suppress(PermissionError):
        config = try_to_load_from_cache(
            repository, "config.json", cache_dir=cache, revision=revision
        )
        folder = Path(config).parent if isinstance(config, str) else None
        if folder and _is_complete(folder) and not _missing_data(folder):
            return folder
    return None


def download(name: str, revision: str | None, into: Path | None = None) -> Path:
    """A cache's folder for a commit of ORG/NAME[@REVISION], with no request if it is complete.

    Unless one is given, that is Hugging Face's own cache, or one that was filled ahead.
    """
    import huggingface_hub as hub
    from huggingface_hub import errors
    from huggingface_hub.utils.tqdm import disable_progress_bars

    repository, _, named = name.partition("@")
    revision = revision or named or None
    try:
        for cache in [into] if into else [None, *(each / FETCHED for each in settings.caches())]:
            if folder := _cached(repository, revision, cache):
                return folder

        log.info("Fetching %s from huggingface.co", name)
        # The large file comes last, so that whoever has it has the rest.
        with disable_progress_bars():
            small = hub.snapshot_download(
                repository, revision=revision, cache_dir=into, allow_patterns="*.json"
            )
        folder = Path(small)
        listed = hub.list_repo_files(repository, revision=folder.name)
        if _is_bert(folder) and _WEIGHTS in listed:
            large = [_WEIGHTS]
        else:
            large = sorted((file for file in listed if file.startswith(_GRAPHS)), reverse=True)
        for file in large:
            hub.hf_hub_download(repository, file, revision=folder.name, cache_dir=into)
        for file in _missing_data(folder).intersection(listed):
            hub.hf_hub_download(repository, file, revision=folder.name, cache_dir=into)
    except Error:
        raise
    except errors.RevisionNotFoundError as error:
        raise Error(
            f'huggingface.co has no revision {revision} of the embedder "{repository}"',
            f"Name one that it has, as in: ragsql collections reembed --embedder {repository}@main",
        ) from error
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        raise Error(f'there is no embedder "{name}"', _CHOICES) from error
    except Exception as error:  # Which HTTP library raises it differs between the hub's versions.
        suspects = f"the name, the revision {revision}" if revision else "the name"
        raise OutageError(
            f'could not download the embedder "{name}" from huggingface.co',
            f"Check {suspects} and the network. {_CHOICES}",
        ) from error
    return folder
