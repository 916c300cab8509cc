"""Published data files: read from a local copy, or downloaded once."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

import pooch
import requests

from keras_figlang.data.locations import cache_folder
from keras_figlang.errors import InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PublishedFile:
    """A file at a pinned address."""

    collection: str
    url: str
    sha256: str

    @property
    def name(self) -> str:
        return self.url.rsplit("/", 1)[-1]

    def locate(self, data_dir: Path | None = None) -> Path:
        """The copy in `data_dir` or `FIGLANG_DATA_DIR` if either is set, else the cached one."""
        folder = data_dir or os.environ.get("FIGLANG_DATA_DIR")
        return self._local_copy(Path(folder).expanduser()) if folder else self._download()

    def places(self, data_dir: Path | None = None) -> list[Path]:
        """Where `locate` would look, the usual place first."""
        typed = data_dir or os.environ.get("FIGLANG_DATA_DIR")
        if not typed:
            return [cache_folder() / "data" / self.collection / self.name]
        folder = Path(typed).expanduser()
        as_in_its_repository = folder.joinpath(*self.url.split("/")[-2:])
        return [folder / self.collection / self.name, folder / self.name, as_in_its_repository]

    def warn_if_altered(self, copy: Path) -> None:
        if pooch.file_hash(str(copy)) != self.sha256:
            log.warning("%s differs from the published file: scores may not compare.", copy)

    def _local_copy(self, folder: Path) -> Path:
        places = self.places(folder)
        path = next((place for place in places if place.is_file()), None)
        if path is None:
            raise InputError(f"{self.name} is not in {folder}. Save {self.url} as {places[0]}.")
        return path

    def _download(self) -> Path:
        (path,) = self.places()
        if not path.exists():
            log.info("Downloading %s", self.url)
        pooch.get_logger().setLevel(logging.WARNING)
        try:
            pooch.retrieve(self.url, f"sha256:{self.sha256}", fname=self.name, path=path.parent)
        except (requests.RequestException, ValueError) as error:
            reached = not isinstance(error, requests.RequestException)
            cause = "its checksum is wrong" if reached else type(error).__name__
            raise InputError(
                f"Could not download {self.name} ({cause}). Save {self.url} as {path}, "
                "or name a folder that holds it with --data-dir or FIGLANG_DATA_DIR."
            ) from error
        return path
