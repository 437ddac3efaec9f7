"""A document's or a model's text as HTML, in which nothing runs and nothing is loaded."""

from ragsql.serve.web.rendering.answers import answer, result
from ragsql.serve.web.rendering.documents import document
from ragsql.serve.web.rendering.excerpts import excerpt, quote
from ragsql.serve.web.rendering.marks import Words

__all__ = ["Words", "answer", "document", "excerpt", "quote", "result"]
