"""Every public name says how to use it, and its example runs."""

import doctest
import inspect

import pytest

import keras_figlang
from keras_figlang import Model, extending

NAMES = [getattr(keras_figlang, name) for name in keras_figlang.__all__ if name != "__version__"]
METHODS = [Model.predict, Model.evaluate, Model.explain, Model.export, keras_figlang.Recipe.replace]
METHODS += [Model.tune, Model.suggest, Model.audit, Model.serve]


@pytest.mark.parametrize("public", [*NAMES, *METHODS], ids=lambda public: public.__qualname__)
def test_a_public_name_has_its_arguments_and_an_example_that_runs(
    public, linear_run, tmp_path, monkeypatch
):
    headings = {line.strip() for line in public.__doc__.splitlines()}
    is_error = inspect.isclass(public) and issubclass(public, Exception)
    assert "Example:" in headings and ("Args:" in headings or is_error)
    assert "Returns:" in headings or inspect.isclass(public)

    monkeypatch.chdir(tmp_path)
    (tmp_path / "saved_models").mkdir()
    (tmp_path / "saved_models/demo-linear").symlink_to(linear_run)
    names = dict(vars(inspect.getmodule(public)))
    example = doctest.DocTestParser().get_doctest(public.__doc__, names, public.__name__, None, 0)
    assert example.examples and not doctest.DocTestRunner().run(example).failed


@pytest.mark.parametrize("name", sorted(set(extending.__all__) - {"Part"}))
def test_a_name_for_extensions_has_its_arguments_and_an_example(name):
    public = getattr(extending, name)
    headings = {line.strip() for line in public.__doc__.splitlines()}
    assert "Example:" in headings
    assert "Args:" in headings or not inspect.signature(public).parameters
    assert "Returns:" in headings or inspect.isclass(public)
