"""Public corpora of sarcasm, each read into examples with FigLang's labels."""

import heapq
import json
import logging
import random
import re
import sys
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from pathlib import Path

import requests

from keras_figlang.data.examples import Example
from keras_figlang.data.files.sources import DataFile
from keras_figlang.data.files.text import read_lines
from keras_figlang.data.tasks.downloads import PublishedFile
from keras_figlang.data.tasks.task import SARCASM
from keras_figlang.errors import InputError

log = logging.getLogger(__name__)

# As many of SARC's million rows as two cores can learn from in under an hour.
SARC_ROWS = 130_000
_SARC_COLUMNS = ("label", "comment", "parent_comment")
_LEWIDI = PublishedFile(
    "lewidi",
    "https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/"
    "0fc0f189defa8f3c34b9f8636e6f5c4a7bbe704c/data_practice_phase.zip",
    "0b8bf887bce04698ce45e88c1b5dbb314264fdc580dd5618cb2235836c28dda4",
)
_GHOSH = PublishedFile(
    "ghosh2016",
    "https://raw.githubusercontent.com/AniSkywalker/SarcasmDetection/"
    "c830b82fbe59ec7f6e02e29f14ebbe845b618d3d/resource/train/Train_v1.txt",
    "de50d95e0fdea9ffc931daa21a9f9647682e8ce704b347de67fbeeb6e7095e06",
)
_MARKERS = re.compile(
    r"(?<![\w/])[/\\](s|sarc|sarcasm)\b(?!/)|</?(s|sarcasm)>|#(sarcas\w*|iron(y|ic)|not|yeahright)\b",
    re.IGNORECASE,
)


class _KaggleFile(PublishedFile):
    def _download(self) -> Path:
        import kagglehub  # Slow to import.

        if (path := self.places()[0]).is_file():
            return path
        log.info("Fetching %s from Kaggle", self.name)
        try:
            with redirect_stdout(sys.stderr):
                return Path(kagglehub.dataset_download("danofer/sarcasm", path=self.name))
        except (requests.RequestException, kagglehub.exceptions.DataCorruptionError) as error:
            raise InputError(
                f"Could not download {self.name} ({type(error).__name__}). Get it from "
                f"https://www.kaggle.com/datasets/danofer/sarcasm, and save it as {path}."
            ) from error


# Kaggle's client checks the download itself.
_SARC = _KaggleFile(
    "sarc", "https://www.kaggle.com/datasets/danofer/sarcasm/train-balanced-sarcasm.csv", ""
)


def without_markers(text: str) -> str:
    """Without the tags by which authors label their own sarcasm.

    >>> without_markers("Great idea /s #Sarcasm #mondays, 5 km/s")
    'Great idea #mondays, 5 km/s'
    """
    return " ".join(_MARKERS.sub(" ", text).split())


def sarc(data_dir: Path | None) -> list[Example]:
    """A seeded sample, taken while the file streams past."""

    def used(names: Sequence[str]) -> Sequence[str]:
        return _SARC_COLUMNS if set(_SARC_COLUMNS) <= set(names) else ()

    draw = random.Random(0).random
    with DataFile(_SARC.locate(data_dir)).open(used) as table:
        if not used(table.header or ()):
            raise InputError(f"{table.name} lacks the columns {', '.join(_SARC_COLUMNS)}.")
        numbered = enumerate(table.records, start=1)
        sample = sorted(heapq.nsmallest(SARC_ROWS, numbered, key=lambda _: draw()))
    return [
        Example(
            f"sarc-{number}",
            cells["comment"],
            (cells["parent_comment"],),
            SARCASM.parse(cells["label"], where=where),
        )
        for number, (where, cells) in sample
    ]


def multipico(data_dir: Path | None) -> list[Example]:
    """Its English rows. Each vote says whether the reply is ironic."""
    return list(_voted(data_dir, "MP", turn="post", response="reply", least=1))


def csc(data_dir: Path | None) -> list[Example]:
    """Each vote rates the sarcasm from 1 to 6."""
    return list(_voted(data_dir, "CSC", turn="context", response="response", least=4))


def ghosh(data_dir: Path | None) -> list[Example]:
    path, examples = _GHOSH.locate(data_dir), []
    for number, line in read_lines(path):
        _, label, text = [*line.split("\t", 2), "", ""][:3]
        label = SARCASM.parse(label, where=f"{path}, line {number}")
        examples.append(Example(f"ghosh-{number}", text, label=label))
    return examples


def _voted(
    data_dir: Path | None, corpus: str, *, turn: str, response: str, least: int
) -> Iterator[Example]:
    path = _LEWIDI.locate(data_dir)
    try:
        with zipfile.ZipFile(path) as archive:
            for part in ("train", "dev"):
                for key, row in json.loads(archive.read(f"{corpus}/{corpus}_{part}.json")).items():
                    votes = [int(vote) >= least for vote in row["annotations"].values()]
                    share, text = sum(votes) / len(votes), row["text"]
                    if row["lang"] == "en":
                        yield Example(
                            f"{corpus}-{key}",
                            text[response],
                            (text[turn],),
                            SARCASM.names[share > 0.5],
                            soft_label=(1 - share, share),
                        )
    except (zipfile.BadZipFile, LookupError, ValueError) as error:
        raise InputError(f"{path} is damaged. Fetch it again from {_LEWIDI.url}.") from error


CORPORA = {"sarc": sarc, "multipico": multipico, "csc": csc, "ghosh": ghosh}
