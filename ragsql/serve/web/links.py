"""Following a link from one document to another, as Markdown and wikis write them."""

import posixpath
import re
from urllib.parse import unquote

from ragsql.aliases import Json
from ragsql.client.asynchronous import AsyncClient
from ragsql.errors import NotFoundError
from ragsql.text import folded

_PAGE_SUFFIX = re.compile(r"(?:/(?:readme|index))?\.(?:md|mdx|markdown|html?|rst)\Z")


async def followed(rag: AsyncClient, collection: str, uri: str, link: str) -> Json:
    """The `uri` that a link in the document `uri` leads to, and the `parent_id` of its heading."""
    path, _, fragment = link.partition("#")
    if path := unquote(path.partition("?")[0]).strip():
        uri = await _document(rag, collection, uri, path)
    parents = (await rag.documents.show(uri, collection))["parents"] if fragment else []
    named = (parent["id"] for parent in parents if _is_named(parent, unquote(fragment)))
    return {"uri": uri, "parent_id": next(named, None)}


async def _document(rag: AsyncClient, collection: str, origin: str, path: str) -> str:
    """The one at that path or, as in a wiki, the nearest whose path ends so."""
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(origin), path))
    words = re.findall(r"[^\W_]+", posixpath.basename(_page(beside)))
    listed = await rag.documents.list(collection, where=f"uri ILIKE '%{'%'.join(words)}%'")
    uris = [document["uri"] for document in listed]
    ending = _page(f"/{path.strip('/')}")
    fitting = (
        [uri for uri in uris if posixpath.normpath(uri) == beside]
        or [uri for uri in uris if _page(posixpath.normpath(uri)) == _page(beside)]
        or [uri for uri in uris if _page(f"/{uri}").endswith(ending)]
    )
    if not fitting:
        raise NotFoundError(f'"{path}" is not in the collection "{collection}"')
    return str(max(fitting, key=lambda uri: len(posixpath.commonprefix([uri, origin]))))


def _page(path: str) -> str:
    """A link may leave out a page's suffix, or name its folder."""
    return _PAGE_SUFFIX.sub("", folded(path))


def _is_named(parent: Json, fragment: str) -> bool:
    """By its page or a heading. Sites disagree on the signs in an id, so only letters count."""
    if fragment.startswith("page="):
        return fragment == f"page={parent['page']}"
    names = {re.sub(r"[\W_]", "", folded(name)) for name in (parent["heading"] or "").split(" > ")}
    return (
        re.sub(r"[\W_]", "", folded(fragment)) in names or f"{{#{fragment}}}" in parent["content"]
    )
