"""Finding or starting an Ollama server, and getting a model onto it."""

import json
import logging
import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import ollama
from filelock import FileLock
from pydantic import ValidationError
from rich.console import Console
from rich.progress import DownloadColumn, Progress, TaskID

from ragsql import lanes, settings
from ragsql.errors import (
    Error,
    NoModelError,
    NotDownloadedError,
    OutageError,
    UnavailableError,
    UsageError,
)
from ragsql.local import conda, importing
from ragsql.local.downloads import Consent, agreed
from ragsql.local.proxies import is_this_machine, proxy_checked

log = logging.getLogger(__name__)

TIMEOUT = 600.0  # Seconds of silence. A CPU takes minutes to load a model and read a long prompt.
PATIENCE = 60.0  # Seconds for a server to start.
FETCHED = "ollama-models"  # The folder of ragsql's own cache that `ragsql fetch` fills.
_OVERLOADED = (502, 503, 504)


def client(timeout: float = TIMEOUT) -> ollama.Client:
    """A client of the server at `OLLAMA_HOST`, which is started if it is local and absent."""
    found = _client(timeout)
    if _status(http := http_of(found)) != httpx.codes.OK:
        settings.home().mkdir(parents=True, exist_ok=True)
        with FileLock(settings.home() / "ollama.lock"):
            if server := _start(_fetched_models()) if _is_absent(http) else None:
                (settings.home() / "ollama.pid").write_text(f"{server.pid}\n")
                log.info("Started Ollama, which keeps running as process %d", server.pid)
            _wait(http, server)
    return found


def fetch(name: str) -> str:
    """Gets a model for later, and says where it is. A server that this starts is stopped again,
    and keeps the model where other users' servers will find it."""
    with _client(TIMEOUT) as found:
        if not _is_absent(http := http_of(found)):
            _wait(http, None)
            ensure_model(found, name, download=True)
            return f"Ollama at {http.base_url.netloc.decode()}"
        settings.home().mkdir(parents=True, exist_ok=True)
        models = _own_models() or settings.cache() / FETCHED
        with _start(models) as server:
            try:
                _wait(http, server)
                ensure_model(found, name, download=True)
            finally:
                server.terminate()
        if models.name == FETCHED:
            _prune(models)
        return str(models)


def _prune(models: Path) -> None:
    """An import leaves copies of the weights, four times the model's size. Ollama would delete them
    at a later start, when they are in an image already."""
    used = "".join(file.read_text() for file in models.glob("manifests/**/*") if file.is_file())
    for blob in models.glob("blobs/sha256-*"):
        if blob.name.replace("-", ":") not in used:
            blob.unlink()


def _client(timeout: float) -> ollama.Client:
    limits = httpx.Timeout(timeout, connect=10)
    try:
        found = ollama.Client(timeout=limits, trust_env=False)
    except (ValueError, httpx.InvalidURL) as error:
        raise UsageError(
            "OLLAMA_HOST is not an address", "Write it as HOST:PORT, such as 127.0.0.1:11434."
        ) from error
    if is_this_machine(http_of(found).base_url.host):
        return found
    with proxy_checked():
        return ollama.Client(timeout=limits)


def ensure_model(client: ollama.Client, name: str, download: Consent = False) -> str:
    """The name under which the server has `name`: a model of its own, `hf:ORG/NAME` or a folder."""
    with explained():
        if importing.is_source(name):
            alias = importing.alias(name)
            if not has_model(client, alias):
                importing.load(client, name, download)
            return alias
        if not has_model(client, name):
            _pull(client, name, download)
        return name


def has_model(client: ollama.Client, name: str) -> bool:
    try:
        client.show(name)
    except ollama.ResponseError as error:
        if error.status_code == httpx.codes.NOT_FOUND:
            return False
        raise
    return True


@contextmanager
def explained() -> Iterator[None]:
    """Turn the many ways in which a call to Ollama fails into errors that name a fix."""
    try:
        yield
    except ollama.ResponseError as error:
        kind = OutageError if error.status_code in _OVERLOADED else Error
        raise kind(f"Ollama failed: {error.error}", "Check the model and Ollama's log.") from error
    except httpx.TimeoutException as error:
        raise OutageError(
            "Ollama did not answer in time", "Use a smaller model or a longer --timeout."
        ) from error
    except (json.JSONDecodeError, ValidationError, AttributeError, TypeError) as error:
        raise Error("the server's reply is not Ollama's", "Check OLLAMA_HOST.") from error
    except (ConnectionError, httpx.TransportError) as error:
        raise OutageError(
            "the connection to Ollama was lost", "Check that it still runs, and try again."
        ) from error


def http_of(client: ollama.Client) -> httpx.Client:
    """It has the address and the key, by Ollama's own rules."""
    http: httpx.Client = client._client  # noqa: SLF001
    return http


def _status(http: httpx.Client) -> int | None:
    """How the server answers, or None if nothing listens."""
    try:  # It keeps no socket, since a chat can hang up only those that it saw being opened.
        return http.get("/api/version", timeout=2, headers={"Connection": "close"}).status_code
    except (httpx.ConnectError, httpx.ConnectTimeout):
        return None
    except httpx.TransportError:  # Ollama takes its port some time before it can answer.
        return httpx.codes.SERVICE_UNAVAILABLE


def _is_absent(http: httpx.Client) -> bool:
    return is_this_machine(http.base_url.host) and _status(http) is None


def _own_models() -> Path | None:
    """Where the user keeps Ollama's models, if anywhere."""
    if chosen := os.environ.get("OLLAMA_MODELS"):
        return Path(chosen)
    usual = Path(os.path.expanduser("~/.ollama/models"))
    return usual if any(files for _, _, files in os.walk(usual / "manifests")) else None


def _fetched_models() -> Path | None:
    """Those that were fetched ahead, for a user who has no others."""
    fetched = (cache / FETCHED for cache in settings.caches())
    return _own_models() or next(filter(os.path.isdir, fetched), None)


def _installed() -> str | None:
    fetched = conda.installed("ollama")
    return shutil.which("ollama") or (str(fetched / "ollama") if fetched else None)


def _log_file() -> Path:
    return settings.home() / "ollama.log"


def _start(models: Path | None) -> subprocess.Popen[bytes]:
    program = _installed() or conda.install("ollama", "ollama[build=cpu*]") / "ollama"
    home = os.path.expanduser("~")  # Ollama must write a key there.
    places = {"HOME": home if os.access(home, os.W_OK) else str(settings.home())}
    places |= {"OLLAMA_MODELS": str(models)} if models else {}
    with _log_file().open("wb") as output:
        # In a session of its own, so that it outlives this command and its Ctrl-C.
        return subprocess.Popen(
            [program, "serve"],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={"OLLAMA_NO_CLOUD": "1", **os.environ, **places},
            start_new_session=True,
        )


def _wait(http: httpx.Client, started: subprocess.Popen[bytes] | None) -> None:
    where = http.base_url.netloc.decode()
    deadline = time.monotonic() + PATIENCE
    lanes.waiting("Starting Ollama" if started else f"Waiting for Ollama at {where}")
    if started is None:
        log.info("Waiting for Ollama at %s", where)
    while (status := _status(http)) != httpx.codes.OK:
        # If ours ended while something listens, another server won the port: wait for that one.
        if status is None and started and started.poll() is not None:
            raise UnavailableError("Ollama stopped as it started", f"See {_log_file()}.")
        if (is_refused := httpx.codes.is_client_error(status or 0)) or time.monotonic() > deadline:
            raise (UnavailableError if is_refused else OutageError)(
                f"no Ollama answers at {where}",
                "Start it there, or set OLLAMA_HOST to its HOST:PORT, with no /v1.",
            )
        time.sleep(0.1)


def _pull(client: ollama.Client, name: str, download: Consent) -> None:
    elsewhere = "name weights on Hugging Face as hf:ORG/NAME"
    if not agreed(download, f"Download {name} from Ollama's library? It may be several GB."):
        program = "ollama" if shutil.which("ollama") else _installed() or "ollama"
        ways = f"`{shlex.join([program, 'pull', name])}`" + (
            " or --yes" if callable(download) else ""
        )
        raise NotDownloadedError(
            f'Ollama has no model "{name}"', f"Get it with {ways}, or {elsewhere}."
        )
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), DownloadColumn())
    layers: dict[str, TaskID] = {}
    lanes.waiting(f"Downloading {name}")
    try:
        with Progress(*columns, console=console, disable=not console.is_terminal) as bars:
            for step in client.pull(name, stream=True):
                if step.digest and step.total:
                    if step.digest not in layers:
                        layers[step.digest] = bars.add_task("Downloading", total=step.total)
                    bars.update(layers[step.digest], completed=step.completed)
                    done = f"{(step.completed or 0) / step.total:.0%} of {step.total / 1e6:,.0f} MB"
                    lanes.waiting(f"Downloading {name}: {done}")
    except ollama.ResponseError as error:
        raise NoModelError(
            f'could not download "{name}": {error.error}',
            f"Check the name and the network, or {elsewhere}.",
        ) from error
