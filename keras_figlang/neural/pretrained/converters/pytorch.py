"""`pytorch_model.bin` to `model.safetensors`."""

import pickle
import sys
from pathlib import Path

import torch
from safetensors.numpy import save_file


def convert(source: str, folder: Path) -> None:
    try:
        tensors = torch.load(source, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, EOFError, RuntimeError):
        sys.exit("it is damaged, or holds code as well as weights. Nothing in it was run.")
    arrays = {
        name: tensor.detach().float().contiguous().numpy() for name, tensor in tensors.items()
    }
    save_file(arrays, folder / "model.safetensors")


if __name__ == "__main__":
    convert(sys.argv[1], Path(sys.argv[2]))
