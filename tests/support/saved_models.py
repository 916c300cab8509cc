"""An export, run by a process that cannot import this package."""

import json
import subprocess
import sys

_SERVE = """
import json, sys
sys.modules["keras_figlang"] = sys.modules["keras_hub"] = None
import tensorflow as tf, tensorflow_text
serve = tf.saved_model.load(sys.argv[1]).signatures["serving_default"]
def answer(response, context):
    turns = tf.constant(context, tf.string, [len(context), len(context[0]) if context else 0])
    return {
        name: [each.decode() if type(each) is bytes else each for each in values.numpy().tolist()]
        for name, values in serve(response=tf.constant(response, tf.string), context=turns).items()
    }
print(json.dumps([answer(*batch) for batch in json.load(sys.stdin)]))
"""


def serve(folder, *batches):
    """The outputs for each batch of examples. Absent turns are sent as "", on both sides."""
    requests = []
    for batch in batches:
        turns = max((len(row.context) for row in batch), default=0)
        pad = [""] * bool(turns)
        context = [[*pad, *row.context, *[""] * (turns - len(row.context))] for row in batch]
        requests.append(([row.response for row in batch], context))
    served = subprocess.run(
        [sys.executable, "-c", _SERVE, folder],
        input=json.dumps(requests),
        capture_output=True,
        text=True,
    )
    assert served.returncode == 0, served.stderr
    return json.loads(served.stdout)
