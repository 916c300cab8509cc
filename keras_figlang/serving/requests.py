"""From a request's body to posts."""

import asyncio
import json
from typing import Annotated, Any

from fastapi import HTTPException, Request
from pydantic import AliasChoices, BaseModel, Discriminator, Field, StrictInt, Tag, ValidationError
from starlette.requests import ClientDisconnect

from keras_figlang.data.files.cells import encodable
from keras_figlang.data.files.records import Record
from keras_figlang.data.reading.columns import Columns
from keras_figlang.data.reading.posts import MAX_TURNS, Post, to_post
from keras_figlang.errors import InputError
from keras_figlang.serving.settings import BODY_SECONDS, MAX_BODY_BYTES

_COLUMNS = Columns(text="response", context="context", id="id")
_FORM = 'Send {"instances": [...]}, each a string or {"response": "...", "context": ["..."]}.'


class Conversation(BaseModel, extra="forbid"):
    """A misspelt key is refused, or a post would be read without its context."""

    response: str | None = Field(validation_alias=AliasChoices("response", "text"))
    context: list[str | None] | str | None = Field(
        default=None, description=f"The turns before it, oldest first; at most {MAX_TURNS}"
    )
    id: str | StrictInt | None = Field(default=None, description="By default, its position from 1")


def _form(instance: Any) -> str:
    return "string" if isinstance(instance, str) else "object"


class Body(BaseModel, extra="forbid"):
    signature_name: str | None = Field(default=None, description="Ignored")
    instances: list[
        Annotated[
            Annotated[str, Tag("string")] | Annotated[Conversation, Tag("object")],
            Discriminator(_form),
        ]
    ] = Field(fail_fast=True)


async def posts_of(request: Request, most: int) -> list[Post]:
    try:
        # Unlike pydantic's parser, it takes half an emoji, as is left where a post was cut.
        instances = Body.model_validate(json.loads(await _body(request))).instances
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(
            str(step)[:40] for step in first["loc"] if step not in ("string", "object")
        )
        raise HTTPException(
            400, f"{encodable(place) or 'The body'}: {first['msg']}. {_FORM}"
        ) from None
    except (ValueError, RecursionError):
        raise HTTPException(400, f"Invalid JSON. {_FORM}") from None
    if len(instances) > most:
        raise HTTPException(413, f"Send at most {most:,} instances at once.")
    try:
        return [
            to_post(
                Record(
                    f"Instance {n}", {"response": each} if isinstance(each, str) else vars(each)
                ),
                _COLUMNS,
                n,
            )
            for n, each in enumerate(instances, start=1)
        ]
    except InputError as error:
        raise HTTPException(413, str(error)) from None


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"A request may have at most {MAX_BODY_BYTES:,} bytes.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        message = f"The body did not arrive within {BODY_SECONDS} seconds."
        raise HTTPException(408, message, {"Connection": "close"}) from None
    return bytes(body)
