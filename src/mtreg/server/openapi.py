"""The OpenAPI schema, with the served model's own columns in its rows."""

from typing import Any

from pydantic.json_schema import models_json_schema

from mtreg import __version__
from mtreg.server import bodies
from mtreg.server.served import ServedModel

_NUMBER = {"type": ["number", "null"]}
_TYPES = {"number": "number", "flag": "boolean", "date": "string", "category": "string"}
_TEXTS = {"type": "array", "items": {"type": "string"}}
_BY_TARGET = {"type": "object", "additionalProperties": _NUMBER}
_REFERENCE = "#/components/schemas/{model}"
_BODIES: list[type[bodies.Body]] = [bodies.PredictBody, bodies.SuggestBody, bodies.ExplainBody]


def schema_of(served: ServedModel) -> dict[str, Any]:
    """Describe the public routes. Those under /page/ belong to the page, and are left out."""
    _, shapes = models_json_schema(
        [(body, "validation") for body in _BODIES], ref_template=_REFERENCE
    )
    explanation = {
        "base": _BY_TARGET,
        "prediction": _BY_TARGET,
        "contributions": {"type": "object", "additionalProperties": _BY_TARGET},
        "effects": {"type": "object", "additionalProperties": {"type": "array"}},
    }
    operations = [
        _get("health", "Whether the server is up."),
        _get("model", "The model's columns, their ranges, and its held-out errors."),
        _post(
            "predict",
            "Predict the targets for each row, as `mtreg predict` does.",
            bodies.PredictBody,
            {"rows": {"type": "array", "items": _reference("Prediction")}},
        ),
        _post(
            "suggest",
            "Find inputs that give the wanted results, as `mtreg suggest` does.",
            bodies.SuggestBody,
            {"rows": {"type": "array", "items": _reference("Suggestion")}, "kept": _TEXTS},
        ),
        _post(
            "explain",
            "Why a row gets its prediction, or what inputs do, as `mtreg explain --json` does.",
            bodies.ExplainBody,
            explanation,
        ),
    ]
    return {
        "openapi": "3.1.0",
        "info": {"title": served.name, "version": __version__},
        # Relative to this document, so that it holds behind a proxy with any prefix.
        "servers": [{"url": "."}],
        "paths": dict(operations),
        "components": {"schemas": _with_references(shapes["$defs"]) | _own_schemas(served)},
    }


def _get(name: str, summary: str) -> tuple[str, dict[str, Any]]:
    responses = {"200": {"description": "The answer.", **_json(_object({}))}}
    return f"/{name}", {"get": {"operationId": name, "summary": summary, "responses": responses}}


def _post(
    name: str, summary: str, body: type[bodies.Body], answer: dict[str, Any]
) -> tuple[str, dict[str, Any]]:
    fault = _json(_object({"detail": {"type": "string"}}))
    operation = {
        "operationId": name,
        "summary": summary,
        "requestBody": {"required": True, **_json(_reference(body.__name__))},
        "responses": {
            "200": {"description": "The answer.", **_json(_object(answer | {"warnings": _TEXTS}))},
            "413": {"description": "The body is past the limit.", **fault},
            "422": {"description": "A fault in the request, with its cause and remedy.", **fault},
        },
    }
    return f"/{name}", {"post": operation}


def _own_schemas(served: ServedModel) -> dict[str, Any]:
    """Describe the rows and the specification in terms of this model's columns."""
    inputs = {entry["name"]: _input(entry) for entry in served.description["inputs"]}
    inputs = {name: inputs[name] for name in served.fitted.encoding.columns}
    targets = served.fitted.targets.names
    predicted: dict[str, Any] = {
        name + suffix: _NUMBER for name in targets for suffix in ("", "_lower", "_upper", "_std")
    }
    predicted |= {"p_pass": _NUMBER, "unusual": {"type": "boolean"}}
    ends = {"type": "array", "items": _NUMBER, "minItems": 2, "maxItems": 2}
    time = {"type": ["string", "number", "null"], "description": "Without it, a steady state."}
    times = dict.fromkeys(served.fitted.time_columns if served.fitted.uses_time else [], time)
    own: dict[str, dict[str, Any]] = {
        "Row": _object(dict.fromkeys(targets, _NUMBER) | times | inputs, required=list(inputs)),
        "Spec": _object(dict.fromkeys(targets, ends), additionalProperties=False),
        "Prediction": _object(predicted, required=targets),
        "Suggestion": _object(inputs | predicted, required=[*inputs, *targets]),
    }
    own["Row"]["description"] = "null is an empty cell. Targets count only with use_known."
    own["Spec"]["description"] = "[low, high] for some targets. null leaves a side open."
    return own


def _input(entry: dict[str, Any]) -> dict[str, Any]:
    """Return an input's schema. Ranges and levels are hints: other values get only a warning."""
    schema: dict[str, Any] = {"type": [_TYPES[entry["kind"]], "null"]}
    if entry["kind"] == "category":
        return schema | {"examples": entry["levels"]}
    if entry.get("low") is not None:
        schema["description"] = f"From {entry['low']} to {entry['high']} in training."
    return schema | {"examples": [entry["typical"]]}


def _with_references(part: Any) -> Any:
    """Refer to the model's own schemas wherever `bodies` left its mark."""
    if isinstance(part, list):
        return [_with_references(item) for item in part]
    if not isinstance(part, dict):
        return part
    if "x-model" in part:
        return _reference(part["x-model"])
    return {key: _with_references(value) for key, value in part.items()}


def _object(properties: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, **more}


def _reference(name: str) -> dict[str, str]:
    return {"$ref": _REFERENCE.format(model=name)}


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}
