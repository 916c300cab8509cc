"""The server's peer: FastAPI around a `transformers` pipeline, with our layers and tokens."""

import socket
import sys
import threading

import uvicorn
from fastapi import FastAPI
from transformers import AutoModelForSequenceClassification, pipeline

from benchmarks.workload import MAX_LENGTH, TURNS

ENCODER, LAYERS = "FacebookAI/roberta-base", 10


def main() -> None:
    model = AutoModelForSequenceClassification.from_pretrained(
        ENCODER, num_hidden_layers=LAYERS, dtype=sys.argv[1]
    )
    classify, app, one_at_a_time = (
        pipeline("text-classification", model, tokenizer=ENCODER),
        FastAPI(),
        threading.Lock(),
    )

    @app.post("/v1/models/model:predict")
    def predict(body: dict) -> dict:
        pairs = [
            {"text": " ".join(row["context"][-TURNS:]), "text_pair": row["response"]}
            for row in body["instances"]
        ]
        # Calls that overlap would fight for the cores, and for the tokenizer.
        with one_at_a_time:
            return {"predictions": classify(pairs, truncation=True, max_length=MAX_LENGTH)}

    classify("A first post")
    listener = socket.socket(proto=socket.IPPROTO_TCP)
    listener.bind(("127.0.0.1", 0))
    listener.listen(128)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


if __name__ == "__main__":
    main()
