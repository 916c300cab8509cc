"""The files of a pretrained model, from a local folder or the Hugging Face Hub."""

import hashlib
import json
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from keras_figlang.errors import InputError

_WEIGHT_FILES = (
    "model.safetensors",
    "pytorch_model.bin",
    "*.weights.h5",
    "variables/*",
    "model-*-of-*.safetensors",
    "pytorch_model-*-of-*.bin",
    "model/**/weights.npz",
)


def local_weights_digest(names: Iterable[str]) -> str | None:
    """Of the weights of those models that are folders. None if there are none."""
    folders = (Path(name).expanduser() for name in sorted(set(names)))
    files = (path for each in folders for kind in _WEIGHT_FILES for path in sorted(each.glob(kind)))
    digests = b""
    for path in filter(Path.is_file, files):
        with path.open("rb") as file:
            digests += hashlib.file_digest(file, "sha256").digest()
    return hashlib.sha256(digests).hexdigest()[:16] if digests else None


class ModelFiles:
    """`name` is a folder, or on the Hub `owner/model` or `owner/model@revision`.

    After `hf://`, it is never a folder.
    """

    def __init__(self, name: str) -> None:
        self.name, folder = name, Path(name).expanduser()
        on_hub = name.removeprefix("hf://")
        self.folder = folder if on_hub == name and folder.is_dir() else None
        self._repository, _, self.pinned = ("", "", "") if self.folder else on_hub.partition("@")
        self._unreachable = False

    @cached_property
    def commit(self) -> str | None:
        """What the revision was when config.json was fetched. Every other file is from there."""
        if self.folder:
            return None
        config = self._download("config.json", self.pinned or "main")
        if config is None:
            why = "cannot be reached" if self._unreachable else "has no config.json for it"
            raise self._unknown(f"Hugging Face {why}")
        return config.parent.name

    def find(self, file: str) -> Path | None:
        """The file's local path, downloading it once if need be. None if the model lacks it.

        Offline, a cached model is taken to lack what the cache lacks.
        """
        if self.folder:
            return self.folder / file if (self.folder / file).is_file() else None
        return self._download(file, self.commit)

    def lacks(self, files: str) -> InputError:
        if self._unreachable:
            return InputError(
                f"The cache has no {files} of {self.name}, and Hugging Face cannot be reached. "
                "Check the network and HF_HUB_OFFLINE."
            )
        return InputError(f"{self.name} has no {files}.")

    def json(self, file: str) -> dict[str, Any]:
        """The file's content, or nothing if the model lacks it."""
        path = self.find(file)
        try:
            return dict(json.loads(path.read_bytes())) if path else {}
        except (TypeError, ValueError) as error:
            raise InputError(f"{path} is not a JSON object: {error}.") from error

    def _download(self, file: str, revision: str | None) -> Path | None:
        import huggingface_hub as hub  # Slow to import.

        hub.logging.set_verbosity_error()
        try:
            # A cached model needs no network, and stays the same from one run to the next.
            cached = hub.try_to_load_from_cache(self._repository, file, revision=revision)
            if cached is not None or self._unreachable:
                return Path(cached) if isinstance(cached, str) else None
            return Path(hub.hf_hub_download(self._repository, file, revision=revision))
        except hub.errors.HFValidationError as error:
            raise self._unknown("Hugging Face does not serve it") from error
        except hub.errors.HfHubHTTPError as error:
            self._raise_unless_absent(error)
        except hub.utils.httpx.HTTPError as error:
            raise InputError(
                f"The download of {self.name} broke off ({type(error).__name__}). Try again."
            ) from error
        except hub.errors.LocalEntryNotFoundError as error:
            # The library wraps most answers, a busy Hub's included, as if the network were down.
            if isinstance(error.__cause__, hub.errors.HfHubHTTPError):
                self._raise_unless_absent(error.__cause__)
            else:
                self._unreachable = True
        return None

    def _raise_unless_absent(self, error: Any) -> None:
        """Explain the Hub's answer, unless it only says that the model has no such file."""
        from huggingface_hub import errors  # Slow to import.

        status, log_in = error.response.status_code, "run `hf auth login` or set HF_TOKEN"
        if isinstance(error, errors.GatedRepoError):
            raise InputError(
                f"{self._repository} is gated. Accept its terms on its Hugging Face page, "
                f"then {log_in}."
            ) from error
        if isinstance(error, errors.RevisionNotFoundError):
            raise InputError(
                f"{self._repository} has no revision {self.pinned or 'main'!r}. After the @, give "
                "a branch, a tag or a commit."
            ) from error
        if isinstance(error, errors.RepositoryNotFoundError):
            raise self._unknown(
                f"Hugging Face does not serve it (if it is private or gated, {log_in})"
            ) from error
        if status == 401:
            raise InputError(
                f"Hugging Face refused your token for {self.name}: {log_in}."
            ) from error
        if status == 429 or status >= 500:
            raise InputError(
                f"Hugging Face is busy (it answered {status}), so {self.name} was not fetched. "
                f"Try again in a few minutes. For a higher rate limit, {log_in}."
            ) from error
        if status != 404:
            raise self._unknown(f"Hugging Face answered {status}") from error

    def _unknown(self, cause: str) -> InputError:
        if self.name.startswith("hf://"):
            return InputError(f"Cannot find {self.name}: {cause}. Check the name and the network.")
        return InputError(
            f"Cannot find the encoder {self.name!r}: it is not a folder, and {cause}. Check the "
            "name and the network. Give a name such as FacebookAI/roberta-base, or a folder."
        )
