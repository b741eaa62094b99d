"""What every request must pass before it reaches a route, and what every answer carries."""

import ipaddress
import json
import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mtreg.base.errors import InputError
from mtreg.base.limits import MAX_REQUEST_BYTES

_ANSWER_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # with "no-referrer", a browser may send "Origin: null"
    "Cache-Control": "no-store",  # tomorrow the same port may serve another model
}
_HOST = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<name>[^:/\s\[\]]+))(?::\d*)?")
_TOO_LARGE = (
    f"The request is larger than {MAX_REQUEST_BYTES // 2**20} MB, which is the limit. "
    "Send fewer rows at a time, or use `mtreg predict`."
)


class StrictJson(Response):
    """JSON in ASCII, in which any text from a request can be quoted."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


def refusal(status: int, message: str) -> StrictJson:
    return StrictJson({"detail": message}, status)


@dataclass(frozen=True)
class AllowedHosts:
    """The names under which the server answers.

    Any web site can point a name of its own at this machine (DNS rebinding), and would then be
    allowed by the browser to read our answers. It cannot do that with a bare address.
    """

    own_names: frozenset[str]
    proxy_names: frozenset[str]  # those of --allow-host
    any_address: bool

    @classmethod
    def of(cls, host: str, *, is_loopback: bool, others: Iterable[str] = ()) -> Self:
        own_names = {"localhost", _name_in(host)}
        if not is_loopback:
            own_names.add(_name_in(socket.gethostname()))
        proxy_names = set()
        for other in others:
            if not (name := _name_in(other)):
                raise InputError(f"--allow-host takes a host's name or address, not {other!r}.")
            proxy_names.add(name)
        return cls(frozenset(own_names - {""}), frozenset(proxy_names), not is_loopback)

    def __contains__(self, header: str) -> bool:
        name = _name_in(header)
        if name in self.own_names or name in self.proxy_names:
            return True
        try:
            address = ipaddress.ip_address(name)
        except ValueError:
            return False
        return self.any_address or address.is_loopback

    def is_from_another_site(self, headers: Headers) -> bool:
        """Say whether a browser sent this request for a page that is not ours."""
        if "sec-fetch-site" in headers:
            return headers["sec-fetch-site"] in ("cross-site", "same-site")
        if "origin" not in headers:
            return False  # a program, not a page
        # Over plain HTTP, browsers name only the origin. A proxy may have rewritten Host.
        origin = headers["origin"].partition("://")[2].lower()
        return origin != headers["host"].lower() and _name_in(origin) not in self.proxy_names


class Guards:
    """ASGI middleware that checks the host, the origin and the size, and adds safe headers."""

    def __init__(self, app: ASGIApp, hosts: AllowedHosts) -> None:
        self._app, self._hosts = app, hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        n_bytes = 0

        async def receive_counting() -> Message:
            nonlocal n_bytes
            message = await receive()
            n_bytes += len(message.get("body", b""))
            if n_bytes > MAX_REQUEST_BYTES:  # a chunked body states no length
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_ANSWER_HEADERS)
            await send(message)

        app = self._refusal(scope["method"], Headers(scope=scope)) or self._app
        await app(_as_routed(scope), receive_counting, send_with_headers)

    def _refusal(self, method: str, headers: Headers) -> Response | None:
        if (host := headers.get("host", "")) not in self._hosts:
            return refusal(
                400,
                f"This server does not answer to the host {host[:100]!r}. "
                "If that is its name, start it with --allow-host NAME.",
            )
        # Another site's page could not read the answer, but it could keep the server busy.
        if method not in ("GET", "HEAD") and self._hosts.is_from_another_site(headers):
            return refusal(
                403,
                "This server takes no requests from the pages of other sites. "
                "If it is behind a proxy, give the proxy's name with --allow-host NAME.",
            )
        if int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            return refusal(413, _TOO_LARGE)
        return None


def _as_routed(scope: Scope) -> Scope:
    """Route HEAD as GET, whose body uvicorn then leaves out, and ignore a trailing slash.

    The usual redirect for that slash would lose the prefix under which a proxy shows the server.
    """
    method = "GET" if scope["method"] == "HEAD" else scope["method"]
    return {**scope, "method": method, "path": scope["path"].rstrip("/") or "/"}


def _name_in(host: str) -> str:
    """Return a host's name or address in one spelling, without its port; "" if it is malformed."""
    found = _HOST.fullmatch(host)
    name = (found["ipv6"] or found["name"]) if found else host
    with suppress(ValueError):
        return str(ipaddress.ip_address(name))
    return name.lower() if found else ""
