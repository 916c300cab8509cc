import csv
import json

import numpy as np


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def weights_of(run):
    with np.load(run / "model" / "weights.npz") as arrays:
        return dict(arrays)


def write_csv(path, rows, *, above="", encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        file.write(above)
        csv.writer(file, **dialect).writerows(rows)
    return path


def printed_rows(result):
    assert result.returncode == 0, result.stderr
    return list(map(json.loads, result.stdout.splitlines()))
