"""Asking before a model is downloaded."""

from collections.abc import Callable

from ragsql.errors import Error

# An answer given beforehand, or a function that puts the question to someone.
Consent = bool | Callable[[str], bool]


class NoModelError(Error):
    """The model is not there, and could not or might not be fetched."""


def agreed(consent: Consent, question: str) -> bool:
    return consent(question) if callable(consent) else consent
