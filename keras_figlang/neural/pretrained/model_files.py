"""The files of a pretrained model, from a local folder or the Hugging Face Hub."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keras_figlang.errors import InputError

_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin", "*.weights.h5", "variables/*")


def local_weights_digest(names: Iterable[str]) -> str | None:
    """Of the weights of those models that are folders. None if there are none."""
    folders = (Path(name).expanduser() for name in sorted(set(names)))
    files = (path for each in folders for kind in _WEIGHT_FILES for path in sorted(each.glob(kind)))
    digests = b""
    for path in filter(Path.is_file, files):
        with path.open("rb") as file:
            digests += hashlib.file_digest(file, "sha256").digest()
    return hashlib.sha256(digests).hexdigest()[:16] if digests else None


@dataclass(frozen=True)
class ModelFiles:
    name: str

    def find(self, file: str) -> Path | None:
        """The file's local path, downloading it once if need be. None if the model lacks it."""
        folder = Path(self.name).expanduser()
        if folder.is_dir():
            return folder / file if (folder / file).is_file() else None
        return self._download(file)

    def json(self, file: str) -> dict[str, Any]:
        """The file's content, or nothing if the model lacks it."""
        path = self.find(file)
        try:
            return dict(json.loads(path.read_bytes())) if path else {}
        except (TypeError, ValueError) as error:
            raise InputError(f"{path} is not a JSON object: {error}.") from error

    def _download(self, file: str) -> Path | None:
        import huggingface_hub as hub  # Slow to import.

        hub.logging.set_verbosity_error()
        try:
            # A cached model needs no network, and stays the same from one run to the next.
            cached = hub.try_to_load_from_cache(self.name, file)
            if cached is not None:
                return Path(cached) if isinstance(cached, str) else None
            return Path(hub.hf_hub_download(self.name, file))
        except hub.errors.RemoteEntryNotFoundError:
            return None
        except (hub.errors.HFValidationError, hub.errors.RepositoryNotFoundError) as error:
            raise self._unknown("Hugging Face does not serve it") from error
        except hub.errors.HfHubHTTPError as error:
            raise self._unknown(f"Hugging Face answered {error.response.status_code}") from error
        except hub.utils.httpx.HTTPError as error:
            raise InputError(
                f"The download of {self.name} broke off ({type(error).__name__}). Try again."
            ) from error
        except hub.errors.LocalEntryNotFoundError as error:
            raise self._unknown(f"Hugging Face did not supply its {file}") from error

    def _unknown(self, cause: str) -> InputError:
        return InputError(
            f"Cannot find the encoder {self.name!r}: it is not a folder, and {cause}. Check the "
            "name and the network. Give a name such as FacebookAI/roberta-base, or a folder."
        )
