"""Marking raised text before a converter flattens it, which would make 106 of ten to the sixth."""

import re

# A number or one letter is a power or a footnote's mark. The "st" of 1st is neither.
_POWER = r"(?=[-+−–(]?[0-9]|&minus;|[A-Za-z]<)"
_HTML = re.compile(rf"(?i)<sup\b[^<>]*>\s*(?:<(?!sup\b)[^<>]*>)*{_POWER}")
_HTML_BASE = re.compile(r"(?i)(?<=[0-9])<sub\b[^<>]*>(?=[0-9])")
_OOXML = re.compile(
    r'<(?>(?:\w+:)?vertAlign (?:w:)?val="superscript"|a:rPr\b[^<>]*baseline="[1-9][0-9]*")[^<>]*>'
    rf"(?:<(?!/?(?:\w:)?[rt][ >])[^<>]*>|\s+){{0,100}}+<(?:\w:)?t\b[^<>]*>{_POWER}"
)
_ODF_STYLE = re.compile(
    r'<(?>[^<>]*?style:name="([^"]+)")[^<>]*>'
    r'\s*<style:text-properties[^<>]*text-position="(?:super|[1-9])'
)
_ODF_SPAN = re.compile(rf'<text:span text:style-name="([^"]+)">{_POWER}')
_RTF = re.compile(rb"\\super(?:\s*\\(?!super\b)[a-z]+-?[0-9]*)*+ ?(?=[-+]?[0-9])")


def in_html(text: str) -> str:
    return _HTML_BASE.sub(r"\g<0>_", _HTML.sub(r"\g<0>^", text))


def in_xml(text: str) -> str:
    """A part of an Office file, an OpenDocument or a book."""
    if raised := set(_ODF_STYLE.findall(text)):
        return _ODF_SPAN.sub(lambda span: span[0] + "^" * (span[1] in raised), text)
    return in_html(_OOXML.sub(r"\g<0>^", text))


def in_rtf(data: bytes) -> bytes:
    return _RTF.sub(rb"\g<0>^", data)
