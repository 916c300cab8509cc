import logging
import os
from subprocess import CompletedProcess

import pytest
from hypothesis import settings

import keras_figlang.neural  # noqa: F401  Sets TensorFlow's environment before any test imports it.
from keras_figlang.cli.main import main
from tests.support.haha_files import write_haha
from tests.support.tiny_encoders import FAMILIES, OTHER_FORMS, write_encoder

# Tiny models gain nothing from threads, which would only slow the other test processes.
for variable in ("TF_NUM_INTRAOP_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
# XLA still lowers each graph; only the slow polishing of its machine code is skipped.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(request, tmp_path_factory):
    """No test touches the user's cache. Only the parity tests read real data or reach a hub."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FIGLANG_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        for name in ("FIGLANG_CACHE_GB", "TF_CONFIG"):
            patch.delenv(name, raising=False)
        if request.config.getoption("markexpr") != "parity":
            patch.delenv("FIGLANG_DATA_DIR", raising=False)
            patch.setenv("HF_HUB_OFFLINE", "1")
            patch.setenv("HF_HOME", os.environ["FIGLANG_CACHE_DIR"])
        yield


@pytest.fixture(scope="session")
def encoders(tmp_path_factory):
    root = tmp_path_factory.mktemp("encoders")
    return {family: write_encoder(root / family, family) for family in (*FAMILIES, *OTHER_FORMS)}


@pytest.fixture(scope="session")
def haha(tmp_path_factory):
    return write_haha(tmp_path_factory.mktemp("haha"))


@pytest.fixture(autouse=True)
def catchable_logs():
    """The command gives the package's log a handler of its own, which would outlast a test."""
    log = logging.getLogger("keras_figlang")
    log.handlers, log.propagate = [], True


@pytest.fixture
def figlang(capsys, tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        code = main(list(map(str, arguments)))
        return CompletedProcess(arguments, code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def linear_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "linear"
    assert main(["train", "--task", "demo", "--recipe", "linear", "--out", str(folder)]) == 0
    return folder
