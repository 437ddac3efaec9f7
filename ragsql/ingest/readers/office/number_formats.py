"""Showing a number as Excel's format has it: with its currency, percent sign or leading zeros."""

import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal, localcontext
from functools import cache, partial

Show = Callable[[float], str]

# Those that a file need not spell out. The currency of the others depends on who opens it.
BUILT_IN = {1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%"} | {
    **dict.fromkeys((5, 6, 37, 38, 41, 42), "#,##0"),
    **dict.fromkeys((7, 8, 39, 40, 43, 44), "#,##0.00"),
}

_LONGEST = 255  # Excel's own limit.
_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"?|\\(?P<escaped>.)|\[\$(?P<currency>[^]-]*)[^]]*\]?|[_*].|\[[^]]*\]?'
    r"|(?P<digits>[0#?][0#?,]*(?:\.[0#?]*)?)|(?P<end>;)|(?P<other>.)"
)
_CODE = re.compile(r"\(?[0-9]+\)?(?:[- ]+[0-9]+)+")


def general(value: float) -> str:
    shown = f"{value:.15g}"
    return f"{Decimal(shown):f}" if 1e-9 < abs(value) < 1e21 else shown


def is_code(shown: str) -> bool:
    """Whether a format has made a phone number or the like of it."""
    return bool(_CODE.fullmatch(shown)) and "-" in shown


@cache
def compiled(code: str) -> Show | None:
    """None for a format that adds nothing, or is for dates, fractions or powers of ten."""
    texts, digits = [""], list[str]()
    for token in _TOKEN.finditer(code[:_LONGEST]):
        if token["end"]:
            break
        if token["digits"]:
            digits.append(token["digits"])
            texts.append("")
        elif (other := token["other"]) and (other.isalpha() or other in "/@"):
            return None
        else:
            texts[-1] += token["quoted"] or token["escaped"] or token["currency"] or other or ""
    if not digits or digits[-1].endswith(",") or "[<" in code or "[>" in code:
        return None
    return partial(_shown, texts, digits)


def _shown(texts: list[str], digits: list[str], value: float) -> str:
    """`texts` stand before, between and after the runs of `digits`."""
    whole, _, fraction = "".join(digits).partition(".")
    size = Decimal(general(abs(value))) * (100 if "%" in "".join(texts) else 1)
    with localcontext(rounding=ROUND_HALF_UP):
        spelt = f"{size:{',' * (',' in whole)}.{len(fraction)}f}"
    before, _, after = spelt.partition(".")
    after = after.rstrip("0").ljust(fraction.count("0"), "0")
    spelt = before.zfill(whole.count("0")) + (f".{after}" if after else "")
    shown = texts[-1]
    for run, text in zip(digits[:0:-1], texts[-2:0:-1], strict=True):
        spelt, shown = spelt[: -len(run)], text + spelt[-len(run) :] + shown
    return "-" * (value < 0) + (texts[0] + spelt + shown).strip()
