"""Keeping to a server's rate limit, which it may not state."""

import logging
import math
import re
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from ragsql.models import servers
from ragsql.models.servers import RATE_LIMITED, RefusedError

log = logging.getLogger(__name__)

T = TypeVar("T")

_MINUTE, _DAY = 60, 86_400
_QUIET_SECONDS = 10 * _MINUTE  # Between two messages that say the same.
# Servers answer 429 to a spent quota too, and some call their rate limit a quota.
_SPENT = re.compile(r"insufficient.(quota|balance|credit|funds)", re.I)
_MAYBE_SPENT = re.compile(r"quota|billing|credit|balance", re.I)


def patience(error: RefusedError) -> int:
    """How many such refusals in a row may still be a rate limit's."""
    if error.status != RATE_LIMITED or error.wait > _DAY or _SPENT.search(error.reason):
        return 0
    if _MAYBE_SPENT.search(error.reason) and not error.wait:
        return 12  # Seven minutes, in which a batch shrinks to one text.
    return 70  # Over an hour.


class Pace:
    """It waits when the server says 429, and sends fewer texts if waiting does not help."""

    def __init__(self, name: str, size: int) -> None:
        self._name = name
        self._size = self._largest = size
        self._said = -math.inf

    def send(
        self, request: Callable[[Sequence[str]], T], texts: Sequence[str], check: Callable[[], None]
    ) -> T:
        """The reply for as many of the first texts as the server takes."""
        refusals, waited = 0, 0.0
        while True:
            check()
            batch = texts[: self._size]
            try:
                reply = request(batch)
            except RefusedError as error:
                if refusals >= patience(error):
                    raise
                if waited >= _MINUTE:  # The limit may be smaller than this batch.
                    self._size = max(1, len(batch) // 2)
                self._announce(error)
                servers.pause(wait := max(error.wait, min(2**refusals, _MINUTE)), check)
                refusals, waited = refusals + 1, waited + wait
            else:
                if not refusals and len(batch) == self._size:  # It took two with no wait between.
                    self._size = min(2 * self._size, self._largest)
                return reply

    def _announce(self, error: RefusedError) -> None:
        if error.wait > _MINUTE:
            effect = f"waiting {math.ceil(error.wait / _MINUTE)} minutes, as it asks"
        elif time.monotonic() > self._said + _QUIET_SECONDS:
            effect = "slowing down"
        else:
            return
        self._said = time.monotonic()
        log.warning(
            "The embedder %s limits its rate, so ragsql is %s: %s", self._name, effect, error
        )
