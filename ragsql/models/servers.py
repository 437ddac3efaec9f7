"""Talking to a model's server: its refusals, trying again, and OpenAI's protocol."""

import asyncio
import json
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any, TypeVar
from weakref import WeakSet

import httpx
import tenacity

from ragsql import lanes
from ragsql.aliases import Json
from ragsql.errors import UsageError
from ragsql.local.proxies import is_this_machine, proxy_checked
from ragsql.text import one_line

T = TypeVar("T")

ATTEMPTS = 4
LONGEST_WAIT = 120.0  # Seconds. A server that asks for more is not tried again.
NO_ANSWER, TIMED_OUT = 0, 408  # The status of a request that got none.
RATE_LIMITED = 429
_SAID = ("error", "message", "detail", "msg")  # The keys that lead to a refusal's words.
_NAP = 0.2  # Seconds between two looks at whether a wait is still wanted.
_BACKOFF = tenacity.wait_exponential(multiplier=0.5, exp_base=3)


class RefusedError(Exception):
    def __init__(self, status: int, reason: str, retry_after: str = "") -> None:
        super().__init__(" ".join(reason.split())[:300])
        self.status, self.reason, self.wait = status, reason, seconds_to_wait(retry_after)

    @property
    def words(self) -> str:
        """The reason, without the JSON or the page that it came in."""
        said: Any = self.reason
        with suppress(ValueError, RecursionError):
            said = json.loads(said)
        while isinstance(said, dict | list) and said:
            said = (
                said[0] if isinstance(said, list) else next(filter(None, map(said.get, _SAID)), "")
            )
        is_prose = isinstance(said, str) and said.strip() and not said.lstrip().startswith("<")
        return one_line(said, 300) if is_prose else httpx.codes.get_reason_phrase(self.status)


def seconds_to_wait(retry_after: str) -> float:
    """What the header Retry-After asks for, in seconds or as a date."""
    with suppress(ValueError, OverflowError):
        date = parsedate_tz(retry_after)
        return max(0.0, mktime_tz(date) - time.time() if date else float(retry_after))
    return 0


def pause(seconds: float, check: Callable[[], None] = lambda: None) -> None:
    """Sleeps, unless `check` raises or the async caller leaves. Ctrl-C reaches no other thread."""
    while seconds > 0:
        time.sleep(min(seconds, _NAP))
        seconds -= _NAP
        check()
        if lanes.is_cancelled():
            raise asyncio.CancelledError


def retried(
    request: Callable[[], T],
    is_temporary: Callable[[RefusedError], bool],
    sleep: Callable[[float], None],
    attempts: int = ATTEMPTS,
) -> T:
    """Waits for as long as the server asks."""

    def is_worth_it(error: BaseException) -> bool:
        return isinstance(error, RefusedError) and is_temporary(error) and error.wait < LONGEST_WAIT

    def wait(state: tenacity.RetryCallState) -> float:
        return getattr(state.outcome and state.outcome.exception(), "wait", 0) or _BACKOFF(state)

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(is_worth_it),
        stop=tenacity.stop_after_attempt(attempts),
        wait=wait,
        sleep=sleep,
        reraise=True,
    )(request)


class Line:
    """An HTTP client's sockets. A server stops a model only when its client hangs up."""

    def __init__(self, client: Any) -> None:
        self._sockets: WeakSet[socket.socket] = WeakSet()
        client.event_hooks["request"].append(
            lambda request: request.extensions.update(trace=self._note)
        )

    def hang_up(self) -> None:
        """Unlike closing, this ends a read that another thread is waiting in."""
        for opened in list(self._sockets):
            with suppress(OSError):
                opened.shutdown(socket.SHUT_RDWR)

    def _note(self, event: str, facts: Json) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._sockets.add(facts["return_value"].get_extra_info("socket"))


class OpenAIServer:
    """It sends just the body that it is given, and only the key in `key_variable`.

    `url_source` names where the user wrote the address.
    """

    def __init__(self, url: str, url_source: str, key_variable: str, timeout: float) -> None:
        import openai

        address = _address(url, url_source)
        self.host = address.netloc.decode()
        self._key = os.environ.get(key_variable, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UsageError(f"{key_variable} holds characters that no key has", "Set it again.")
        with proxy_checked():
            http = openai.DefaultHttpxClient(trust_env=not is_this_machine(address.host))
        self.line = Line(http)
        self._client = openai.OpenAI(
            base_url=str(address.copy_with(query=None)),
            default_query=dict(address.params),  # As Azure's has.
            api_key=self._key or "none",
            timeout=openai.Timeout(timeout, connect=10),
            max_retries=0,  # It would also wait out the timeout again.
            http_client=http,
        )
        unwanted = ["OpenAI-Organization", "OpenAI-Project"] + ["Authorization"] * (not self._key)
        self._options = openai.RequestOptions(headers=dict.fromkeys(unwanted, openai.Omit()))

    def get(self, path: str, timeout: float) -> Any:
        with self._refusals():
            options = self._options | {"timeout": timeout}
            return json.loads(self._client.get(path, cast_to=str, options=options))

    def post(self, path: str, body: Json) -> Any:
        with self._refusals():
            reply = self._client.post(path, cast_to=str, body=body, options=self._options)
        return json.loads(reply)

    def stream(self, path: str, body: Json) -> Iterator[Any]:
        """The request is made at once, and the events come as they are read."""
        from openai import Stream

        def events() -> Iterator[Any]:
            with self._refusals(), opened:
                yield from opened

        with self._refusals():
            opened = self._client.post(
                path,
                cast_to=object,
                body=body | {"stream": True},
                options=self._options,
                stream=True,
                stream_cls=Stream[object],
            )
        return events()

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        import openai

        try:
            yield
        except openai.APIStatusError as error:
            wait = error.response.headers.get("retry-after", "")
            raise RefusedError(error.status_code, self._safe(error.response.text), wait) from None
        except openai.APITimeoutError:
            raise RefusedError(TIMED_OUT, "it did not answer in time") from None
        except openai.APIConnectionError:
            raise RefusedError(NO_ANSWER, "its server does not answer") from None
        except openai.APIError as error:  # One that came within a stream.
            raise RefusedError(500, self._safe(json.dumps(error.body or str(error)))) from None

    def _safe(self, text: str) -> str:
        return text.replace(self._key, "***") if self._key else text


def _address(url: str, source: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        if (address := httpx.URL(url)).scheme in ("http", "https") and address.host:
            return address
    raise UsageError(f"{source} is not a URL", "Write it like http://localhost:11434/v1.")
