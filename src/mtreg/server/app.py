"""The routes: each hands its body to a function, mostly in a thread, and adds its warnings."""

from collections.abc import Callable
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from anyio import CapacityLimiter, to_thread
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from mtreg import __version__
from mtreg.base.errors import InputError
from mtreg.server import answers, bodies, openapi
from mtreg.server.guards import AllowedHosts, Guards, StrictJson, refusal
from mtreg.server.profile import profile
from mtreg.server.request_warnings import catching_warnings
from mtreg.server.served import ServedModel

# Predictions have threads of their own, so that they never queue behind a search.
_QUICK_THREADS, _SLOW_THREADS = 2, 2
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_FIELDS = {
    "/predict": list(bodies.PredictBody.model_fields),
    "/suggest": list(bodies.SuggestBody.model_fields),
    "/explain": list(bodies.ExplainBody.model_fields),
}


def make_app(served: ServedModel, hosts: AllowedHosts) -> FastAPI:
    """The application. Run it inside `routing_warnings`."""
    # FastAPI's own pages of documentation would load scripts from the network.
    app = FastAPI(title=served.name, version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(Guards, hosts=hosts)
    _add_routes(app, served)
    _add_page(app)
    _add_refusals(app)
    schema = openapi.with_own_columns(app.openapi(), served)
    app.openapi = lambda: schema  # type: ignore[method-assign]
    return app


def _add_routes(app: FastAPI, served: ServedModel) -> None:
    quick, slow = CapacityLimiter(_QUICK_THREADS), CapacityLimiter(_SLOW_THREADS)
    by_target = {"type": "object", "additionalProperties": {"type": ["number", "null"]}}

    async def run(
        threads: CapacityLimiter | None, work: Callable[..., Any], *given: Any
    ) -> Response:
        def answer() -> Response:
            with catching_warnings() as caught:
                result = work(served.fitted, *given)
            return StrictJson(result | {"warnings": list(dict.fromkeys(map(str, caught)))})

        return answer() if threads is None else await to_thread.run_sync(answer, limiter=threads)

    @app.get("/health", operation_id="health")
    async def health() -> Response:
        """Whether the server is up."""
        return StrictJson({"status": "ok"})

    @app.get("/model", operation_id="model")
    async def model() -> Response:
        """The model's columns, their ranges, and its held-out errors."""
        return StrictJson(served.description)

    predictions = openapi.answer(rows=openapi.rows_of("Prediction"))

    @app.post("/predict", operation_id="predict", responses=predictions)
    async def predict(body: bodies.PredictBody) -> Response:
        """Predict the targets for each row, as `mtreg predict` does."""
        # One row takes about as long as handing it to a thread and back.
        return await run(None if len(body.rows) == 1 else quick, answers.predict, body)

    suggestions = openapi.answer(rows=openapi.rows_of("Suggestion"))

    @app.post("/suggest", operation_id="suggest", responses=suggestions)
    async def suggest(body: bodies.SuggestBody) -> Response:
        """Find inputs that give the wanted results, as `mtreg suggest` does."""
        return await run(slow, answers.suggest_rows, body)

    explanations = openapi.answer(
        base=by_target,
        prediction=by_target,
        contributions={"type": "object", "additionalProperties": by_target},
        effects={"type": "object", "additionalProperties": {"type": "array"}},
    )

    @app.post("/explain", operation_id="explain", responses=explanations)
    async def explain(body: bodies.ExplainBody) -> Response:
        """Why a row gets its prediction, or what inputs do, as `mtreg explain --json` does."""
        return await run(slow, answers.explain, body)

    @app.post("/page/profile", include_in_schema=False)
    async def page_profile(body: bodies.ProfileBody) -> Response:
        return await run(quick, profile, body)

    @app.post("/page/why", include_in_schema=False)
    async def page_why(body: bodies.SettingBody) -> Response:
        return await run(slow, answers.explain_setting, body)

    @app.post("/page/table", include_in_schema=False)
    async def page_table(request: Request, options: str) -> Response:
        chosen = bodies.UploadOptions.model_validate_json(options)
        return await run(slow, answers.predict_upload, await request.body(), chosen)


def _add_page(app: FastAPI) -> None:
    """The page's files are read now, so that no request leads to the disk."""
    sources = {file.name: file for file in files("mtreg.server").joinpath("page").iterdir()}
    sources["report.css"] = files("mtreg.report").joinpath("templates", "style.css")
    contents = {
        name: (file.read_bytes(), _MEDIA_TYPES[suffix])
        for name, file in sources.items()
        if (suffix := PurePath(name).suffix) in _MEDIA_TYPES
    }

    @app.get("/page/{name}", include_in_schema=False)
    async def page_file(name: str) -> Response:
        if name not in contents:
            raise HTTPException(404)
        content, media_type = contents[name]
        return Response(content, media_type=media_type)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return await page_file("index.html")


def _add_refusals(app: FastAPI) -> None:
    @app.exception_handler(InputError)
    async def refuse_meaning(request: Request, error: InputError) -> Response:
        return refusal(422, str(error))

    @app.exception_handler(RequestValidationError)
    @app.exception_handler(ValidationError)
    async def refuse_shape(request: Request, error: ValidationError) -> Response:
        return refusal(422, bodies.in_words(error.errors()[0], _FIELDS.get(request.url.path, [])))

    @app.exception_handler(400)  # FastAPI's status for a body that its JSON parser fails on
    @app.exception_handler(ClientDisconnect)
    async def refuse_bytes(request: Request, error: Exception) -> Response:
        return refusal(422, "The request is not valid JSON in UTF-8.")
