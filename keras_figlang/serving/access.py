"""Who may use the server."""

import hmac

from fastapi import HTTPException, Request

from keras_figlang.serving.settings import ServerSettings, is_loopback


def check_access(request: Request, settings: ServerSettings) -> None:
    if key := settings.key:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        given = (
            token.strip() if scheme.casefold() == "bearer" else request.headers.get("x-api-key", "")
        )
        if not hmac.compare_digest(given.encode(), key.encode()):
            raise HTTPException(
                401,
                "Send the API key as 'Authorization: Bearer KEY'.",
                {"WWW-Authenticate": "Bearer"},
            )
    elif not settings.no_api_key:
        # A web page can point a name of its own at this machine, and would then read the answers.
        host = request.headers.get("host", "localhost")
        if not is_loopback(
            host[1:].partition("]")[0] if host[:1] == "[" else host.partition(":")[0]
        ):
            raise HTTPException(
                403, "Call this server as localhost, or start it with an API key or --no-api-key."
            )
