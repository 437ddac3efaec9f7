"""A model that is held to a schema may never end its reply."""

from itertools import repeat
from types import SimpleNamespace

import pytest

from ragsql.agent.coaching import Coached
from ragsql.agent.forms import LONGEST, filled
from ragsql.agent.routing.tables import Query
from ragsql.models.chat import Message


@pytest.mark.parametrize("piece", [" ", "\n", "x"])
def test_a_reply_that_runs_on_is_given_up(piece):
    pieces = repeat(piece, 10 * LONGEST)
    model = SimpleNamespace(name="endless", context=8192, stream=lambda *_: pieces)
    assert filled(Coached(model, None), [Message("system", "Fill it in.")], Query) is None
    assert len(list(pieces)) > 8 * LONGEST
