"""The server's peer: FastAPI around a `transformers` pipeline, with a run's layers and tokens."""

import socket
import sys
import threading
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from transformers import AutoModelForSequenceClassification, pipeline

from keras_figlang.neural.pretrained.trained_run import networks_of
from keras_figlang.runs.run import Run

ENCODER = "FacebookAI/roberta-base"


def main() -> None:
    dtype, run = sys.argv[1:]
    network = networks_of(Run.open(Path(run)))[0]
    turns, max_length = network.text.turns, network.text.max_length
    assert turns, "Give a run that reads context."
    model = AutoModelForSequenceClassification.from_pretrained(
        ENCODER, num_hidden_layers=network.settings.encoder.layers, dtype=dtype
    )
    classify, app, one_at_a_time = (
        pipeline("text-classification", model, tokenizer=ENCODER),
        FastAPI(),
        threading.Lock(),
    )

    @app.post("/v1/models/model:predict")
    def predict(body: dict) -> dict:
        pairs = [
            {"text": " ".join(row["context"][-turns:]), "text_pair": row["response"]}
            for row in body["instances"]
        ]
        # Calls that overlap would fight for the cores, and for the tokenizer.
        with one_at_a_time:
            return {"predictions": classify(pairs, truncation=True, max_length=max_length)}

    classify("A first post")
    listener = socket.socket(proto=socket.IPPROTO_TCP)
    listener.bind(("127.0.0.1", 0))
    listener.listen(128)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


if __name__ == "__main__":
    main()
