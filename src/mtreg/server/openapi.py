"""The OpenAPI schema, with the served model's own columns in its rows."""

from typing import Any

from mtreg.server.served import ServedModel

_NUMBER = {"type": ["number", "null"]}
_TYPES = {"number": "number", "flag": "boolean", "date": "string", "category": "string"}
_TEXTS = {"type": "array", "items": {"type": "string"}}


def answer(**properties: dict[str, Any]) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route that answers with these keys, or refuses."""
    fault = _json({"detail": {"type": "string"}})
    return {
        200: {"description": "The answer.", **_json(properties | {"warnings": _TEXTS})},
        413: {"description": "The body is past the limit.", **fault},
        422: {"description": "A fault in the request, with its cause and remedy.", **fault},
    }


def rows_of(name: str) -> dict[str, Any]:
    return {"type": "array", "items": {"$ref": f"#/components/schemas/{name}"}}


def with_own_columns(schema: dict[str, Any], served: ServedModel) -> dict[str, Any]:
    """Add the model's rows and limits, and refer to them wherever `bodies` left its mark."""
    inputs = {entry["name"]: _input(entry) for entry in served.description["inputs"]}
    inputs = {name: inputs[name] for name in served.fitted.encoding.columns}
    targets = served.fitted.targets.names
    predicted: dict[str, Any] = {
        name + suffix: _NUMBER for name in targets for suffix in ("", "_lower", "_upper", "_std")
    }
    predicted |= {"p_pass": _NUMBER, "unusual": {"type": "boolean"}}
    limits = {"type": "array", "items": _NUMBER, "minItems": 2, "maxItems": 2}
    own: dict[str, dict[str, Any]] = {
        "Row": _object(dict.fromkeys(targets, _NUMBER) | inputs, required=list(inputs)),
        "Spec": _object(dict.fromkeys(targets, limits), additionalProperties=False),
        "Prediction": _object(predicted, required=targets),
        "Suggestion": _object(inputs | predicted, required=[*inputs, *targets]),
    }
    own["Row"]["description"] = "null is an empty cell. Targets count only with use_known."
    own["Spec"]["description"] = "[low, high] for some targets. null leaves a side open."
    schema = _with_references(schema)
    schema["components"]["schemas"] |= own
    return schema


def _input(entry: dict[str, Any]) -> dict[str, Any]:
    """Ranges and levels are hints: a value beyond them is predicted, with a warning."""
    schema: dict[str, Any] = {"type": [_TYPES[entry["kind"]], "null"]}
    if entry["kind"] == "category":
        return schema | {"examples": entry["levels"]}
    if entry.get("low") is not None:
        schema["description"] = f"From {entry['low']} to {entry['high']} in training."
    return schema | {"examples": [entry["typical"]]}


def _with_references(part: Any) -> Any:
    if isinstance(part, list):
        return [_with_references(item) for item in part]
    if not isinstance(part, dict):
        return part
    if "x-model" in part:
        return {"$ref": f"#/components/schemas/{part['x-model']}"}
    return {key: _with_references(value) for key, value in part.items()}


def _object(properties: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, **more}


def _json(properties: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": _object(properties)}}}
