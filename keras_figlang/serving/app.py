"""The endpoints. Those under /v1/models/NAME follow TensorFlow Serving's REST API."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict
from importlib import resources
from typing import Any

import numpy as np
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException as AnyHTTPException

from keras_figlang.data.examples import Example
from keras_figlang.errors import InputError
from keras_figlang.reports.explanation import Occlusion
from keras_figlang.runs.heads import Heads, nested
from keras_figlang.serving.access import check_access
from keras_figlang.serving.batching import Batcher, OverloadError, characters
from keras_figlang.serving.metrics import Metrics, Observed
from keras_figlang.serving.requests import Body, posts_of
from keras_figlang.serving.settings import (
    MAX_EXPLAINED_CHARACTERS,
    MAX_EXPLAINED_INSTANCES,
    MAX_INSTANCES,
    ServerSettings,
)
from keras_figlang.version import __version__
from keras_figlang.workflows.prediction import checked, results_of, usable
from keras_figlang.workflows.result_layout import Layout

_PAGE_FILES = {
    "/": ("index.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}
_SCHEMA = Body.model_json_schema(ref_template="#/components/schemas/{model}")
# The endpoints read their bodies themselves, to limit their size and to take any content type.
_TAKES_INSTANCES = {
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Body"}}},
    }
}


def create_app(heads: Heads, settings: ServerSettings) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from elsewhere.
    app = FastAPI(title="keras_figlang", version=__version__, docs_url=None, redoc_url=None)
    metrics = Metrics()
    batcher = Batcher(heads.predict, settings.max_waiting_rows, metrics.batch_rows.observe)
    metrics.waiting_rows.set_function(lambda: batcher.waiting_rows)
    app.add_middleware(Observed, metrics=metrics)

    async def has_access(request: Request) -> None:
        check_access(request, settings)

    guarded = APIRouter(dependencies=[Depends(has_access)])
    _add_model(guarded, heads, batcher, settings.name)

    @guarded.get("/metrics", response_class=Response)
    @guarded.get("/monitoring/prometheus/metrics", include_in_schema=False)
    async def prometheus() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """The server listens only once the model is warm."""
        return {"status": "ready"}

    async def page(request: Request) -> Response:
        name, media_type = _PAGE_FILES[request.scope["route"].path]
        content = (resources.files(__package__) / "page" / name).read_bytes()
        return Response(content, headers=_PAGE_HEADERS, media_type=media_type)

    @app.exception_handler(AnyHTTPException)
    async def refusal(request: Request, error: AnyHTTPException) -> Response:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    for path in _PAGE_FILES:
        app.add_api_route(path, page, include_in_schema=False)
    app.include_router(guarded)
    schemas = app.openapi().setdefault("components", {}).setdefault("schemas", {})
    schemas |= _SCHEMA["$defs"] | {
        "Body": {key: _SCHEMA[key] for key in _SCHEMA.keys() - {"$defs"}}
    }
    return app


def _add_model(router: APIRouter, heads: Heads, batcher: Batcher, model: str) -> None:
    layout = Layout(heads.targets)

    def require(name: str) -> None:
        if name != model:
            raise HTTPException(404, f"This server's model is named {model!r}.")

    @router.get("/v1/models")
    async def models() -> dict[str, Any]:
        """The one model's name and labels."""
        return {"models": [{"name": model, "labels": heads.labels}]}

    @router.post("/v1/models/{name}:predict", openapi_extra=_TAKES_INSTANCES)
    @router.post("/v1/models/{name}/versions/1:predict", include_in_schema=False)
    async def predict(name: str, request: Request) -> JSONResponse:
        """`predictions`: for each instance, what `figlang predict` prints."""
        require(name)
        posts = [checked(heads, post) for post in await posts_of(request, MAX_INSTANCES)]
        outputs = await _outputs(batcher, usable(posts), request)
        return JSONResponse({"predictions": results_of(heads, posts, outputs, layout)})

    @router.post("/v1/models/{name}:explain", openapi_extra=_TAKES_INSTANCES)
    async def explain(name: str, request: Request, label: str | None = None) -> JSONResponse:
        """`explanations`: for each instance, what `figlang explain --json` prints."""
        require(name)
        found = []
        try:
            for post in await posts_of(request, MAX_EXPLAINED_INSTANCES):
                if characters(post.example) > MAX_EXPLAINED_CHARACTERS:
                    raise HTTPException(
                        413,
                        "To be explained, a conversation may have at most "
                        f"{MAX_EXPLAINED_CHARACTERS:,} characters.",
                    )
                occlusion = Occlusion(heads, post.example, label)
                by_head = occlusion.explanations(
                    await _outputs(batcher, occlusion.examples, request)
                )
                found.append(nested({head: asdict(each) for head, each in by_head.items()}))
        except InputError as error:
            raise HTTPException(400, str(error)) from None
        return JSONResponse({"explanations": found})

    @router.get("/v1/models/{name}")
    @router.get("/v1/models/{name}/versions/1", include_in_schema=False)
    async def status(name: str) -> dict[str, Any]:
        require(name)
        state = {
            "version": "1",
            "state": "AVAILABLE",
            "status": {"error_code": "OK", "error_message": ""},
        }
        return {"model_version_status": [state]}


async def _outputs(batcher: Batcher, examples: Sequence[Example], request: Request) -> np.ndarray:
    """Gives up when the client does, or retries would pile up behind work that nobody wants."""
    # Once the body is read, the next message is the disconnection.
    work, gone = (
        asyncio.ensure_future(batcher.outputs(examples)),
        asyncio.ensure_future(request.receive()),
    )
    try:
        await asyncio.wait([work, gone], return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise HTTPException(499, "The client has gone.")
        return work.result()
    except OverloadError:
        raise HTTPException(
            429, "Too many rows are waiting. Try again.", {"Retry-After": "1"}
        ) from None
    finally:
        work.cancel()
        gone.cancel()
