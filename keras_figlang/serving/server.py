"""Starting and stopping the server."""

import logging
import socket
from contextlib import suppress

from keras_figlang.data.examples import Example
from keras_figlang.errors import InputError
from keras_figlang.runs.heads import Heads
from keras_figlang.serving.settings import ServerSettings

log = logging.getLogger(__name__)

_BACKLOG = 2048
# After this, a client that does not read its answer is no longer waited for.
_SHUTDOWN_SECONDS = 300


def serve(heads: Heads, settings: ServerSettings) -> None:
    """It listens once the model is warm, and prints its address."""
    try:
        import uvicorn

        from keras_figlang.serving.app import create_app
    except ModuleNotFoundError as error:
        raise InputError(
            f"Serving needs {error.name}. Run: pip install 'keras_figlang[serve]'"
        ) from error
    with _bound(settings) as listener:
        # Twice, since a tokenizer is traced on its second use.
        heads.predict([Example(0, "A first post")])
        heads.predict([Example(0, "A second post", ("A turn",)), Example(1, "Another")])
        config = uvicorn.Config(
            create_app(heads, settings),
            # Unlike httptools, it limits the size of a request's head.
            http="h11",
            ws="none",
            # A query string may hold a post.
            access_log=False,
            log_level="error",
            backlog=_BACKLOG,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        _allow_many_connections()
        listener.listen(_BACKLOG)
        host, port = listener.getsockname()[:2]
        log.info("Serving %s. To try it, open:", settings.name)
        # uvicorn raises the signal again, once it has finished its requests.
        with suppress(KeyboardInterrupt):
            print(f"http://{f'[{host}]' if ':' in host else host}:{port}/", flush=True)
            uvicorn.Server(config).run([listener])


def _bound(settings: ServerSettings) -> socket.socket:
    """Before the model loads, so that a port in use is reported at once."""
    # Without the protocol's number, asyncio leaves Nagle's algorithm on, which delays answers.
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((settings.host, settings.port))
    except (OSError, OverflowError) as error:
        listener.close()
        raise InputError(
            f"Cannot listen on {settings.host}, port {settings.port}: {error}."
        ) from error
    return listener


def _allow_many_connections() -> None:
    """With the usual 1,024 open files, idle clients could keep others out."""
    import resource  # Windows lacks it.

    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
