"""Where the server listens, who may use it, and its limits."""

import ipaddress
import os
import re
from dataclasses import dataclass, field

from keras_figlang.errors import InputError

KEY_VARIABLE = "FIGLANG_API_KEY"
MAX_BODY_BYTES = 2**20
MAX_INSTANCES, MAX_EXPLAINED_INSTANCES = 1000, 8
MAX_EXPLAINED_CHARACTERS = 10_000
BODY_SECONDS = 10


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.casefold() == "localhost"


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    name: str
    host: str = "127.0.0.1"
    port: int = 8501
    api_key: str | None = field(default=None, repr=False)
    no_api_key: bool = False
    max_waiting_rows: int = 2000

    def __post_init__(self) -> None:
        if self.api_key is not None and self.no_api_key:
            raise InputError("Give either --api-key or --no-api-key.")
        if self.key is not None and not re.fullmatch("[!-~]+", self.key):
            raise InputError("An API key must be ASCII, without spaces, and not empty.")
        if not (self.key or self.no_api_key or is_loopback(self.host)):
            raise InputError(
                f"Other machines could reach {self.host or 'every address'}. Set {KEY_VARIABLE}, "
                "or pass --no-api-key."
            )
        if not self.name or "/" in self.name:
            raise InputError("--name must not be empty, or hold a slash.")

    @property
    def key(self) -> str | None:
        if self.no_api_key or self.api_key is not None:
            return self.api_key
        return os.environ.get(KEY_VARIABLE) or None
