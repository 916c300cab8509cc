"""Faults at an exact moment of a run, as code for `start_figlang(before=...)`."""


def at_call(module, function, call, signal_number):
    """The process signals itself as the `call`th call of the function returns."""
    module = module if module in ("numpy", "tensorflow") else f"keras_figlang.{module}"
    return f"""
import os, keras_figlang.neural, {module}
original, calls = {module}.{function}, []
def faulty(*arguments, **options):
    result = original(*arguments, **options)
    calls.append(None)
    if len(calls) == {call}:
        os.kill(os.getpid(), {int(signal_number)})
    return result
{module}.{function} = faulty
"""
