import json

import numpy as np


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def weights_of(run):
    with np.load(run / "model" / "weights.npz") as arrays:
        return dict(arrays)
