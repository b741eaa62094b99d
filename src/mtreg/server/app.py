"""The routes, and how a request gets from its bytes to a thread and back."""

from collections.abc import Callable
from importlib.resources import files
from pathlib import PurePath
from typing import Any, NamedTuple

from anyio import CancelScope, CapacityLimiter, create_task_group, from_thread, to_thread
from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from mtreg.base.errors import InputError
from mtreg.base.progress import listening
from mtreg.model.fitted import FittedModel
from mtreg.server import answers, bodies, openapi, page_answers, uploads
from mtreg.server.guards import AllowedHosts, Guards, StrictJson, refusal
from mtreg.server.reloading import Reloading, WatchedFile
from mtreg.server.served import ServedModel

# Predictions have threads of their own, so that they never queue behind a search.
_QUICK_THREADS, _SLOW_THREADS = 2, 2
# A row or two are predicted in about the time that it takes to hand them to a thread and back.
_MOST_BYTES_WITHOUT_THREAD = 512
_CLIENT_LEFT = 499  # as nginx logs it; nobody receives it
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


class _JsonRoute(NamedTuple):
    path: str
    body: type[bodies.Body]
    answer: Callable[[FittedModel, Any], dict[str, Any]]
    is_quick: bool


_JSON_ROUTES = [
    _JsonRoute("/predict", bodies.PredictBody, answers.predict, is_quick=True),
    _JsonRoute("/suggest", bodies.SuggestBody, answers.suggest_rows, is_quick=False),
    _JsonRoute("/explain", bodies.ExplainBody, answers.explain, is_quick=False),
    _JsonRoute("/page/profile", bodies.ProfileBody, page_answers.profile, is_quick=True),
    _JsonRoute("/page/why", bodies.SettingBody, page_answers.why, is_quick=False),
    _JsonRoute("/page/suggest", bodies.PageSuggestBody, page_answers.suggestions, is_quick=False),
]


def make_app(served: ServedModel, hosts: AllowedHosts, file: WatchedFile | None = None) -> FastAPI:
    """Build the application. Each request takes the model anew from `app.state.served`."""
    # FastAPI's own pages of documentation would load scripts from the network.
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.served = served
    if file is not None:
        app.add_middleware(Reloading, file=file)
    app.add_middleware(Guards, hosts=hosts)
    _add_descriptions(app)
    _add_questions(app)
    _add_page(app)
    app.add_exception_handler(ClientDisconnect, lambda *_: Response(status_code=_CLIENT_LEFT))
    return app


def _add_descriptions(app: FastAPI) -> None:
    @app.get("/health")
    async def health() -> Response:
        return StrictJson({"status": "ok"})

    @app.get("/model")
    async def model() -> Response:
        return StrictJson(app.state.served.description)

    @app.get("/page/revision")
    async def revision() -> Response:
        return StrictJson({"revision": app.state.served.revision})

    @app.get("/openapi.json")
    async def schema() -> Response:
        return StrictJson(openapi.schema_of(app.state.served))


def _add_questions(app: FastAPI) -> None:
    quick, slow = CapacityLimiter(_QUICK_THREADS), CapacityLimiter(_SLOW_THREADS)

    def add_json_route(route: _JsonRoute) -> None:
        @app.post(route.path)
        async def ask(request: Request) -> Response:
            contents, fitted = await request.body(), app.state.served.fitted
            media_type = request.headers.get("content-type", "")

            def answer() -> dict[str, Any]:
                body = bodies.read_body(route.body, contents, media_type, fitted)
                return route.answer(fitted, body)

            if route.answer is answers.predict and len(contents) <= _MOST_BYTES_WITHOUT_THREAD:
                return _respond(answer)
            return await _respond_in_thread(request, answer, quick if route.is_quick else slow)

    for route in _JSON_ROUTES:
        add_json_route(route)

    @app.post("/page/table")
    async def predict_upload(request: Request) -> Response:
        contents, fitted = await request.body(), app.state.served.fitted
        text = request.query_params.get("options", "").encode()

        def answer() -> dict[str, Any]:
            options = bodies.read_body(bodies.UploadOptions, text, "application/json", fitted)
            return uploads.predict_upload(fitted, contents, options)

        return await _respond_in_thread(request, answer, slow)


def _respond(answer: Callable[[], dict[str, Any]]) -> Response:
    """Turn an answer into JSON. What it noticed in the data is under "warnings", as findings."""
    try:
        result = answer()
    except InputError as error:
        return refusal(422, str(error))
    messages = dict.fromkeys(str(finding) for finding in result.get("warnings", []))
    return StrictJson(result | {"warnings": list(messages)})


async def _respond_in_thread(
    request: Request, answer: Callable[[], dict[str, Any]], threads: CapacityLimiter
) -> Response:
    """Answer in one of these threads, unless the client hangs up first.

    A request that still waits for a thread then never starts. One that has started ends at its
    next report of progress.
    """

    def respond() -> Response:
        with listening(lambda *_: from_thread.check_cancelled()):
            return _respond(answer)

    async def cancel_at_hang_up(scope: CancelScope) -> None:
        await request.receive()  # after the body, the only message left is the disconnect
        scope.cancel()

    response = Response(status_code=_CLIENT_LEFT)
    async with create_task_group() as tasks:
        tasks.start_soon(cancel_at_hang_up, tasks.cancel_scope)
        response = await to_thread.run_sync(respond, limiter=threads)
        tasks.cancel_scope.cancel()
    return response


def _add_page(app: FastAPI) -> None:
    """Serve the page's files. They are read now, so that no request leads to the disk."""
    sources = {file.name: file for file in files("mtreg.server").joinpath("page").iterdir()}
    sources["report.css"] = files("mtreg.report").joinpath("templates", "style.css")
    contents = {
        name: (file.read_bytes(), _MEDIA_TYPES[suffix])
        for name, file in sources.items()
        if (suffix := PurePath(name).suffix) in _MEDIA_TYPES
    }

    @app.get("/page/{name}")
    async def page_file(name: str) -> Response:
        if name not in contents:
            raise HTTPException(404)
        content, media_type = contents[name]
        return Response(content, media_type=media_type)

    @app.get("/")
    async def page() -> Response:
        return await page_file("index.html")
