"""Taking a port, and answering on it until the process is told to stop."""

import errno
import ipaddress
import logging
import socket
from collections.abc import Iterable

import uvicorn

from mtreg.base.errors import InputError
from mtreg.base.findings import Finding
from mtreg.server.app import make_app
from mtreg.server.guards import AllowedHosts
from mtreg.server.reloading import WatchedFile
from mtreg.server.served import ServedModel

_SECONDS_TO_FINISH = 2  # for requests that are under way at Ctrl-C


class _QuietlyStoppingServer(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Uvicorn would log a traceback for each request that it cuts short, though the user asked
        # for the shutdown.
        logging.getLogger("uvicorn.error").disabled = True
        await super().shutdown(sockets)


class Listener:
    """A server that has its port, and answers once it is `run`."""

    def __init__(
        self,
        served: ServedModel,
        host: str,
        port: int,
        *,
        other_names: Iterable[str] = (),
        file: WatchedFile | None = None,
    ) -> None:
        self._socket = _bound_socket(host, port)
        self.host, self.port = self._socket.getsockname()[:2]
        try:
            hosts = AllowedHosts.of(host, is_loopback=_is_loopback(self.host), others=other_names)
        except InputError:
            self._socket.close()
            raise
        self._app = make_app(served, hosts, file)

    @property
    def findings(self) -> list[Finding]:
        """The findings to show at start-up: a warning if other machines can reach the server."""
        if _is_loopback(self.host):
            return []
        message = (
            f"The server listens on {self.host}, so other machines can reach it. It has no "
            "password and no encryption: whoever reaches it can use the model, and see the "
            "ranges of its columns."
        )
        return [Finding("exposed", message, "Leave out --host to keep it on this machine.")]

    @property
    def url(self) -> str:
        address = ipaddress.ip_address(self.host)
        if address.is_unspecified:
            return f"http://localhost:{self.port}/"
        name = f"[{address}]" if address.version == 6 else str(address)
        return f"http://{name}:{self.port}/"

    def run(self) -> None:
        config = uvicorn.Config(
            self._app,
            log_level="error",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            lifespan="off",
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        with self._socket:
            _QuietlyStoppingServer(config).run(sockets=[self._socket])


def _is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


def _bound_socket(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    host = host.strip("[]")
    try:
        # "::" stands for every address, and `localhost` often leads to the IPv4 one.
        bound = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    # TypeError is for a name that cannot be encoded, and ValueError for a machine without IPv6.
    except (OSError, TypeError, ValueError) as error:
        if getattr(error, "errno", None) in (errno.EADDRINUSE, errno.EACCES):
            raise InputError(
                f"Port {port} is in use or not allowed. Give another, or --port 0 for a free one."
            ) from None
        raise InputError(
            f"Cannot listen on {host!r}. Give --host an address of this machine, such as 127.0.0.1."
        ) from None
    # Without this, each answer's body waits 40 ms for its headers to be acknowledged.
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return bound
