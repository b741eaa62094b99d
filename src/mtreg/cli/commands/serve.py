import sys
from typing import Annotated

from mtreg.base.extras import import_extra
from mtreg.cli import options
from mtreg.cli.options import option
from mtreg.cli.terminal import show, show_json


def serve(
    model_path: options.Model,
    *,
    host: Annotated[
        str, option("--host ADDRESS", "Where to listen. 0.0.0.0 opens it to other machines.")
    ] = "127.0.0.1",
    port: Annotated[int, option("--port N", "0 takes a free one.", min=0, max=65_535)] = 8000,
    other_names: Annotated[
        list[str] | None,
        option("--allow-host NAME", "Also answer to this name, as behind a proxy. Repeatable."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Open a what-if page for a model, and answer programs over HTTP.

    It runs until Ctrl-C, and reads the model again whenever its file is replaced. The routes are
    described at /openapi.json.

    \b
    Example:
      mtreg serve plant.mtr
    """
    import_extra("fastapi")
    import_extra("uvicorn")
    from mtreg.base.findings import warn_of
    from mtreg.base.progress import listening
    from mtreg.server.listening import Listener
    from mtreg.server.reloading import WatchedFile

    file = WatchedFile(model_path)
    listener = Listener(file.read(), host, port, other_names=other_names or [], file=file)
    warn_of(listener.findings)
    if as_json:
        show_json({"url": listener.url, "host": listener.host, "port": listener.port})
    else:
        show(f"Serving {model_path} at {listener.url} until Ctrl-C.")
    sys.stdout.flush()
    with listening(None):
        listener.run()
