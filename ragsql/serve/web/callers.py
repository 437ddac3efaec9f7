"""Who a request is from, and so which client answers it."""

from fastapi import Request

from ragsql.client.asynchronous import AsyncClient

TENANT_HEADER = "Ragsql-Tenant"


def client(request: Request) -> AsyncClient:
    """The server's tenant, a proxy's header and the request may each name one, and must agree."""
    rag: AsyncClient = request.state.rag
    headers = request.headers.getlist(TENANT_HEADER)
    for named in [
        *(value.encode("latin-1").decode(errors="surrogateescape") for value in headers),
        *request.query_params.getlist("tenant"),
    ]:
        rag = rag.scoped(tenant=named)
    return rag
