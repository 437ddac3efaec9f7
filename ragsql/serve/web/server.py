"""The HTTP server."""

import socket

import uvicorn
from starlette.types import ASGIApp


class Server(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        super().__init__(uvicorn.Config(app, log_level="warning", ws="none"))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """An answer may take minutes. So it hangs up, and each ends as when its client leaves."""
        for connection in self.server_state.connections:
            connection.transport.abort()
        await super().shutdown(sockets)
