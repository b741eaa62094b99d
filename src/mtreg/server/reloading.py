"""Following the model file, which `mtreg update` may replace while the server runs."""

import logging
from contextlib import suppress
from pathlib import Path

from anyio import Lock, to_thread
from starlette.types import ASGIApp, Receive, Scope, Send

from mtreg.base.errors import InputError
from mtreg.server.served import ServedModel
from mtreg.storage.model_file import ModelFile


class WatchedFile:
    """A model file, and the version of it that was read last. It is only ever read."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._version: tuple[int, ...] | None = None

    def has_changed(self) -> bool:
        version = self._version_on_disk()
        return version is not None and version != self._version

    def read(self) -> ServedModel:
        # Noted first, so that a file that is replaced meanwhile is read once more.
        self._version = self._version_on_disk()
        file = ModelFile.read(self._path)
        return ServedModel(Path(self._path).stem, file.fitted, file.evaluation)

    def _version_on_disk(self) -> tuple[int, ...] | None:
        with suppress(OSError):
            status = Path(self._path).stat()
            return status.st_ino, status.st_size, status.st_mtime_ns
        return None


class Reloading:
    """Middleware that lets each request be answered by the latest file that could be read."""

    def __init__(self, app: ASGIApp, file: WatchedFile) -> None:
        self._app, self._file, self._lock = app, file, Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A probe of health must not wait for a large file.
        if scope["path"] != "/health" and (self._lock.locked() or self._file.has_changed()):
            async with self._lock:
                if self._file.has_changed():
                    try:
                        scope["app"].state.served = await to_thread.run_sync(self._file.read)
                    except (InputError, OSError) as error:
                        logging.getLogger(__name__).error("Still serving the last model: %s", error)
        await self._app(scope, receive, send)
