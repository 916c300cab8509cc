import subprocess
import sys

WITHOUT_TENSORFLOW = """
import importlib, pkgutil, sys
sys.modules["tensorflow"] = sys.modules["keras"] = None
import keras_figlang.extending
for folder in ("recipes", "pretrained", "specs"):
    package = importlib.import_module(f"keras_figlang.neural.{folder}")
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"{package.__name__}.{module.name}")
from keras_figlang.cli.main import main
main(["train", "--help"])
"""


def test_recipes_checkpoints_and_the_architectures_names_need_no_tensorflow():
    result = subprocess.run(
        [sys.executable, "-c", WITHOUT_TENSORFLOW], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert "single,lstm,siamese,siamese-or,dual" in "".join(result.stdout.split())
