"""Listening for requests."""

import gc
import secrets
import socket
from contextvars import Context
from pathlib import Path

import uvicorn

from nextplace.errors import NextplaceError
from nextplace.server.app import create_app
from nextplace.server.guard import is_loopback
from nextplace.server.owner import can_tell
from nextplace.util.progress import notice

_MAKE_TOKEN = "export NEXTPLACE_TOKEN=$(python -c 'import secrets; print(secrets.token_urlsafe())')"


def serve(model: Path, host: str = "127.0.0.1", port: int = 8000, token: str | None = None) -> None:
    """Serve a saved model until interrupted. Port 0 picks a free one."""
    _check_token(host, token)
    with _listen(host, port) as listener:
        made = (
            None if token or can_tell(listener.family, listener.getsockname()[0]) else secrets.token_urlsafe()
        )
        app = create_app(model, token or made)
        gc.freeze()  # or every full collection would walk the libraries' objects in mid-request
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        page = f"{address}/#token={made}" if made else f"{address}/"
        notice(f"Serving {model}. The map is at {page} and the API at {address}/docs. Ctrl-C stops it.")
        if made:
            notice(
                "This system cannot tell which account is calling, so clients must send the header "
                f"'Authorization: Bearer {made}'. To keep one token across restarts, set NEXTPLACE_TOKEN."
            )
        # Access logs would hold users' ids and the map's positions. A header must not say who is calling.
        config = uvicorn.Config(
            app, log_level="warning", access_log=False, ws="none", server_header=False, proxy_headers=False
        )
        Context().run(uvicorn.Server(config).run, [listener])  # so that refusals name fields, not flags


def _check_token(host: str, token: str | None) -> None:
    if token is None:
        if not is_loopback(host):
            raise NextplaceError(
                f"Other machines could reach {host!r} and read people's histories, so it needs a token. "
                f"Make one first: {_MAKE_TOKEN}"
            )
    elif not token or not all("!" <= each <= "~" for each in token):
        raise NextplaceError(f"A token is ASCII text with no spaces. Make one: {_MAKE_TOKEN}")
    elif len(token) < 16:
        notice(f"This token is short enough to guess. Make a better one: {_MAKE_TOKEN}")


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise NextplaceError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --host or --port."
        ) from error
    # Connections inherit this. Without it, a reply's body waits for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
