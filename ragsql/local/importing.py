"""Importing safetensors weights into Ollama, from Hugging Face or a folder."""

import hashlib
import json
import logging
import math
import re
from contextlib import nullcontext
from fnmatch import fnmatch
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import ollama
from safetensors import SafetensorError, safe_open

from ragsql import lanes
from ragsql.errors import NoModelError, NotDownloadedError
from ragsql.local.downloads import Consent, agreed

log = logging.getLogger(__name__)

_FILES = [
    "config.json",
    "model*.safetensors",
    "tokenizer*.json",
    "tokenizer.model",
    "added_tokens.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "modules.json",
    "1_Pooling/config.json",
]
_LARGE = 500e6  # Bytes. A smaller download needs no consent.
_CALLS_TOOLS = 1e9  # Parameters. A smaller model does better when the search is made for it.
_QWEN2_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def is_source(name: str) -> bool:
    """Whether `name` means weights to import, and not a model of Ollama's own."""
    return name.startswith(("hf:", ".", "~")) or Path(name).is_absolute() or _has_weights(name)


def alias(source: str) -> str:
    """Ollama's name for `source`. It changes with a folder's files and with our templates."""
    identity: list[object] = [source]
    if not source.startswith("hf:"):
        folder = Path(source).expanduser().resolve()
        identity = [(str(p), p.stat().st_size, p.stat().st_mtime_ns) for p in _files(folder)]
        source = folder.name
    identity += [_template("chatml"), _template("chatml_tools")]
    name = re.sub(r"[^a-z0-9.]+", "-", source.rpartition("/")[2].lower()).strip("-.")[:60]
    return f"ragsql/{name or 'model'}:{hashlib.sha256(repr(identity).encode()).hexdigest()[:8]}"


def load(client: ollama.Client, source: str, download: Consent) -> None:
    """Create the model `alias(source)` on the server."""
    hosted = source.startswith("hf:")
    folder = _fetch(source.removeprefix("hf:"), download) if hosted else Path(source).expanduser()
    if not (folder and _has_weights(folder)):
        raise NoModelError(
            f"{source} holds no model",
            "Name a folder or hf:ORG/NAME with config.json and model.safetensors.",
        )
    lanes.waiting(f"Importing {source} into Ollama; this happens once")
    log.info("Importing %s into Ollama; this happens once", source)
    try:
        template = _chat_template(folder)
        embeds = (folder / "modules.json").exists()
        for _ in client.create(
            alias(source),
            files={p.relative_to(folder).as_posix(): _upload(client, p) for p in _files(folder)},
            template=template,
            parameters={"stop": ["<|im_end|>", "<|im_start|>"]} if template else None,
            quantize=None if embeds else "q8_0",  # Half the memory, and faster on a CPU.
            stream=True,
        ):
            pass
    except (ollama.ResponseError, SafetensorError, json.JSONDecodeError) as error:
        raise NoModelError(
            f"could not import {source}: {error}",
            "Check that its files are whole and that Ollama knows its architecture.",
        ) from error
    if not embeds and client.show(alias(source)).template in (None, "{{ .Prompt }}"):
        log.warning("Ollama knows no chat template for %s, so expect poor answers", source)


def _upload(client: ollama.Client, path: Path) -> str:
    if path.name != "tokenizer.json":
        return client.create_blob(path)
    tokenizer = json.loads(path.read_bytes())
    splitter = tokenizer.get("pre_tokenizer") or {}
    steps = splitter.get("pretokenizers", [splitter])
    if any(step.get("type") == "ByteLevel" and step.get("use_regex", True) for step in steps):
        # Ollama knows a tokenizer only by its Split pattern. Given none, it parts every ` "`
        # and ` $`, which the model never saw apart. Of those it knows, Qwen 2's is the nearest.
        split = {"type": "Split", "pattern": {"Regex": _QWEN2_SPLIT}}
        tokenizer["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": [split]}
    with TemporaryDirectory() as scratch:
        copy = Path(scratch, path.name)
        copy.write_text(json.dumps(tokenizer))
        return client.create_blob(copy)


def _has_weights(folder: str | Path) -> bool:
    return any(Path(folder).glob("model*.safetensors"))


def _files(folder: Path) -> list[Path]:
    return sorted(path for pattern in _FILES for path in folder.glob(pattern))


def _fetch(repository: str, download: Consent) -> Path | None:
    from huggingface_hub import hf_hub_download, list_repo_files
    from huggingface_hub.utils.tqdm import disable_progress_bars

    try:
        folder = _cached(repository)  # What is here already needs no network.
        if folder and all((folder / f).exists() for f in ("model.safetensors", "tokenizer.json")):
            return folder
        # File by file, as a snapshot needs the listing of a commit, which a mirror may lack.
        names = [n for n in list_repo_files(repository) if any(fnmatch(n, p) for p in _FILES)]
        plan = [hf_hub_download(repository, name, dry_run=True) for name in names]
        size = sum(file.file_size or 0 for file in plan if file.will_download)
        if size < _LARGE or agreed(download, f"Download {repository} ({size / 1e9:.1f} GB)?"):
            lanes.waiting(f"Downloading {repository} ({size / 1e9:.1f} GB)")
            # The weights come last, so that whoever has them has the rest. Only they get a bar.
            for name in sorted(names, key=lambda name: name.endswith(".safetensors")):
                with nullcontext() if name.endswith(".safetensors") else disable_progress_bars():
                    hf_hub_download(repository, name)
            return _cached(repository)
    except Exception as error:  # The hub's errors and its HTTP client's share no base class.
        reason = str(error).strip().partition("\n")[0]
        raise NoModelError(
            f"could not download {repository}: {reason}",
            "Check the name and the network, or name a folder that holds the weights.",
        ) from error
    way = "--yes" if callable(download) else f"`hf download {repository}`"
    raise NotDownloadedError(
        f"{repository} is a download of {size / 1e9:.1f} GB",
        f"Get it with {way}, or name a folder that holds the weights.",
    )


def _cached(repository: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(repository, "config.json")
    return Path(config).parent if isinstance(config, str) else None


def _chat_template(folder: Path) -> str | None:
    """Ours for a ChatML model, as Ollama's own has no tools. It picks one for any other."""
    own = (folder / "tokenizer_config.json", folder / "chat_template.jinja")
    if not any(path.exists() and b"<|im_start|>" in path.read_bytes() for path in own):
        return None
    return _template("chatml_tools" if _parameters(folder) >= _CALLS_TOOLS else "chatml")


def _template(name: str) -> str:
    return files(__package__).joinpath(f"{name}.gotmpl").read_text()


def _parameters(folder: Path) -> int:
    count = 0
    for path in folder.glob("model*.safetensors"):
        with safe_open(path, "numpy") as tensors:
            names = tensors.keys()
            count += sum(math.prod(tensors.get_slice(name).get_shape()) for name in names)
    return count
