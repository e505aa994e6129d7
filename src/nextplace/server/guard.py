"""What every request must pass before the service reads it."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextplace.server.owner import Endpoint, is_own
from nextplace.server.schemas import MAX_BODY_BYTES

_CONNECTIONS_REMEMBERED = 1024
_PAGES = ("/", "/docs", "/openapi.json")  # like /static, they hold no data, so they need no token
_TOO_LARGE = f"body: it may hold at most {MAX_BODY_BYTES:,} bytes. Send smaller batches."

_POLICY = (
    "default-src 'self'; img-src 'self' data: https://tile.openstreetmap.org; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
# Swagger UI starts from an inline script.
_DOCS_POLICY = "default-src 'self' data: 'unsafe-inline'; frame-ancestors 'none'"
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """Keeps out other sites' pages, other people, and bodies that are too large or not JSON."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token
        self._own: dict[Endpoint, Endpoint] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        policy = _DOCS_POLICY if scope["path"] == "/docs" else _POLICY
        received = 0

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                ours = [*_HEADERS, (b"content-security-policy", policy.encode())]
                message["headers"] = [*message.get("headers", ()), *ours]
            await send(message)

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_BODY_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        if refusal := self._refusal(scope):
            status, detail = refusal
            challenge = {"www-authenticate": "Bearer"} if status == 401 else None
            await JSONResponse({"detail": detail}, status, challenge)(scope, receive, send_with_headers)
        else:
            await self._app(scope, receive_within_limit, send_with_headers)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers, path = Headers(scope=scope), scope["path"]
        host, origin = headers.get("host", ""), headers.get("origin")
        public = scope["method"] in ("GET", "HEAD") and (path in _PAGES or path.startswith("/static/"))
        # Another site can point its own name at this machine, but it cannot know a token.
        if self._token is None and not is_loopback(_name_of(host)):
            return 403, "Host: use localhost or 127.0.0.1. Serving under another name needs a token."
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            return 403, (
                "Origin: pages of other sites may not call this service. "
                "A proxy must pass on the Host header, with its port."
            )
        if not public and headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            return 403, "Sec-Fetch-Site: pages of other sites may not call this service."
        if not public and not self._has_token(headers.get("authorization", "")):
            return 401, "Authorization: send the service's token, as `Bearer TOKEN`."
        if not public and self._token is None and not self._is_own_account(scope, headers):
            return (
                403,
                "Only the account that started this service may use it. To share it, set NEXTPLACE_TOKEN.",
            )
        has_body = "transfer-encoding" in headers or headers.get("content-length", "0") != "0"
        if scope["method"] in ("POST", "PUT") or (scope["method"] == "DELETE" and has_body):
            if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
                return 415, "Content-Type: send application/json."
            length = headers.get("content-length", "")
            if length.isdecimal() and int(length) > MAX_BODY_BYTES:
                return 413, _TOO_LARGE
        return None

    def _is_own_account(self, scope: Scope, headers: Headers) -> bool:
        client = scope.get("client")
        if client is None or "x-forwarded-for" in headers or "forwarded" in headers:  # a proxy relays anyone
            return False
        try:
            ipaddress.ip_address(client[0])
        except ValueError:  # called within this process, with no connection
            return True
        # A port is soon reused, but the server makes a new tuple for each connection. So compare by identity.
        if self._own.get(key := (client[0], client[1])) is not client:
            if not is_own(client, scope["server"]):
                return False
            if len(self._own) >= _CONNECTIONS_REMEMBERED:
                self._own.clear()
            self._own[key] = client
        return True

    def _has_token(self, authorization: str) -> bool:
        if self._token is None:
            return True
        scheme, _, given = authorization.partition(" ")
        return scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), self._token.encode())


def _name_of(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
