"""Finding a text on which a pattern takes more than linear time, by counting steps.

`re` does not say how much work it did, so its parse tree is run here as `re` would run it. The
texts are drawn from the pattern itself: something that it matches, with one stretch repeated.
"""

import random
import re
import sys
from collections.abc import Callable
from functools import cache
from re import _compiler, _parser

_CHARACTERS = ("LITERAL", "NOT_LITERAL", "ANY", "IN")
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")
_BOUND = 3  # Any finite bound is a constant factor. A small one shows that in a short text.
_STEPS = 100_000

Step = Callable[[int], int | None]  # From a position to where the match ends, if there is one.


class _TooManySteps(Exception):
    pass


def slow_text(pattern: str | bytes, flags: int = 0, use: str = "search", draws: int = 300):
    """`use` is match, fullmatch or search, which stands for all that go through a whole text."""
    machine = _Machine(pattern, flags, use)
    texts = sorted({machine.draw() for _ in range(draws)}) if machine.can_loop else []
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + 10 * _STEPS)
    try:
        slow = (text for text in texts if _is_slow(machine, *text))
        return next(("{!r} + {!r} * n + {!r}".format(*text) for text in slow), None)
    finally:
        sys.setrecursionlimit(limit)


def _is_slow(machine, start, stretch, end):
    """Whether the same number of repeats costs more the second time that it is added."""
    try:
        for times in (4, 12):  # Most are cleared by the shorter texts.
            a, b, c = (machine.steps(start + stretch * times * n + end) for n in (1, 2, 3))
            if c - b <= 1.2 * (b - a) + 8:
                return False
    except _TooManySteps:
        pass
    return True


class _Machine:
    def __init__(self, pattern, flags, use):
        source = pattern.decode("latin-1") if isinstance(pattern, bytes) else pattern
        self.tree = _parser.parse(source, flags)
        self.alphabet = sorted({*source, *"aA0 \n\0"})
        self.random = random.Random(0)
        self.use, self.can_loop = use, False
        self.text, self.count, self.groups = "", 0, {}
        self.run = self._sequence(self.tree, self.tree.state.flags, self._end)

    def steps(self, text):
        self.text, self.count, at = text, 0, 0
        while at <= (len(text) if self.use == "search" else 0):
            at = max(self.run(at) or 0, at + 1)
        return self.count

    def draw(self):
        sample = self._sample(self.tree, self.tree.state.flags, {})
        first = self.random.choice([0, self.random.randint(0, len(sample))])
        last = first + self.random.choice([1, 1, 2, self.random.randint(1, len(sample) + 1)])
        stretch = sample[first:last] + self.random.choice(["", "", "", *"a \n"])
        return sample[:first], stretch, self.random.choice(["", "\0", "a", sample[last:-1]])

    def _end(self, at):
        return at if self.use != "fullmatch" or at == len(self.text) else None

    def _sequence(self, nodes, flags, then: Step) -> Step:
        for kind, value in reversed(list(nodes)):
            then = self._counted(self._node(kind, value, flags, then))
        return then

    def _counted(self, step: Step) -> Step:
        def counted(at):
            self.count += 1
            if self.count > _STEPS:
                raise _TooManySteps
            return step(at)

        return counted

    def _node(self, kind, value, flags, then: Step) -> Step:
        if kind.name in (*_CHARACTERS, "AT"):
            match = _alone(kind, value, flags).match
            return lambda at: then(found.end()) if (found := match(self.text, at)) else None
        if kind.name == "BRANCH":
            return _first(*(self._sequence(nodes, flags, then) for nodes in value[1]))
        if kind.name == "SUBPATTERN":
            return self._group(value[0], value[3], (flags | value[1]) & ~value[2], then)
        if kind.name == "GROUPREF":
            return lambda at: (
                then(at + len(self.groups[value]))
                if self.text.startswith(self.groups[value], at)
                else None
            )
        if kind.name in ("ASSERT", "ASSERT_NOT"):
            inner, back = self._sequence(value[1], flags, int), value[1].getwidth()[0]
            back *= value[0] < 0
            wanted = kind.name == "ASSERT"
            return lambda at: (
                then(at) if (at >= back and inner(at - back) is not None) == wanted else None
            )
        if kind.name in ("MAX_REPEAT", "MIN_REPEAT"):
            return self._repeat(*value, flags, then, is_lazy=kind.name == "MIN_REPEAT")
        if kind.name == "POSSESSIVE_REPEAT":
            inner = self._repeat(*value, flags, int, is_lazy=False)
        else:
            assert kind.name == "ATOMIC_GROUP", kind
            inner = self._sequence(value, flags, int)
        return lambda at: None if (end := inner(at)) is None else then(end)

    def _group(self, number, nodes, flags, then: Step) -> Step:
        start = 0

        def enter(at):
            nonlocal start
            start = at
            return inner(at)

        def leave(at):
            self.groups[number] = self.text[start:at]
            return then(at)

        inner = self._sequence(nodes, flags, leave)
        return enter

    def _repeat(self, least, most, nodes, flags, then: Step, is_lazy) -> Step:
        if most == _parser.MAXREPEAT:
            self.can_loop = True
            once = self._sequence(nodes, flags, lambda at: loop(at))
            rest = loop = _first(then, once) if is_lazy else _first(once, then)
        else:
            rest = then
            for _ in range(min(most - least, _BOUND)):
                once = self._sequence(nodes, flags, rest)
                rest = _first(then, once) if is_lazy else _first(once, then)
        for _ in range(min(least, _BOUND)):
            rest = self._sequence(nodes, flags, rest)
        return rest

    def _sample(self, nodes, flags, groups):
        text = ""
        for kind, value in nodes:
            if kind.name == "LITERAL":
                text += chr(value)
            elif kind.name in _CHARACTERS:
                fitting = [*filter(_alone(kind, value, flags).match, self.alphabet)]
                usual = [c for c in fitting if c in "a0 \n"] or fitting
                text += self.random.choice(self.random.choice([fitting, usual]) or "a")
            elif kind.name == "BRANCH":
                text += self._sample(self.random.choice(value[1]), flags, groups)
            elif kind.name == "SUBPATTERN":
                groups[value[0]] = self._sample(value[3], flags | value[1], groups)
                text += groups[value[0]]
            elif kind.name == "GROUPREF":
                text += groups.get(value, "")
            elif kind.name in _REPEATS:
                times = min(min(value[0], _BOUND) + self.random.choice([0, 1, 1, 2]), value[1])
                text += "".join(self._sample(value[2], flags, groups) for _ in range(times))
            elif kind.name == "ATOMIC_GROUP":
                text += self._sample(value, flags, groups)
            elif kind.name.startswith("ASSERT") and self.random.random() < 0.5:
                text += self._sample(value[1], flags, groups)
        return text


def _first(*steps: Step) -> Step:
    def first(at):
        for step in steps:
            if (end := step(at)) is not None:
                return end
        return None

    return first


def _alone(kind, value, flags) -> re.Pattern[str]:
    """One character's test, or an anchor, as a pattern of its own."""
    return _compiled(kind, tuple(value) if isinstance(value, list) else value, flags)


@cache
def _compiled(kind, value, flags):
    return _compiler.compile(_parser.SubPattern(_parser.State(), [(kind, value)]), flags)
