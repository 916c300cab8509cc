"""Invented rows in the layouts of the general task's files."""

import csv
import json
import zipfile

from keras_figlang.data.tasks.built_in import TASKS

SARC_HEADER = "label,comment,author,subreddit,score,ups,downs,date,created_utc,parent_comment"
FIGLANG_TEXTS = {
    f"{platform}_{split}": [f"The {turn} turn in {platform} {split}" for turn in ("a", "b", "c")]
    for platform in ("reddit", "twitter")
    for split in ("training", "testing")
}


def write_sarc(folder, rows):
    """From (label, comment, parent)."""
    with (folder / "train-balanced-sarcasm.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(SARC_HEADER.split(","))
        details = ["someone", "weather", 2, -1, -1, "2016-10", "2016-10-16 23:55:23"]
        writer.writerows([label, comment, *details, parent] for label, comment, parent in rows)


def write_general(folder, planted=()):
    folder.mkdir(exist_ok=True)
    demo = [
        (int(row.label == "SARCASM"), row.response, " ".join(row.context[-1:]))
        for row in TASKS["demo"].read("train")
    ]
    write_sarc(folder, [*demo, *planted])
    for name, (*context, response) in FIGLANG_TEXTS.items():
        row = {"id": name, "label": "SARCASM", "response": response, "context": context}
        (folder / f"sarcasm_detection_shared_task_{name}.jsonl").write_text(json.dumps(row))
    (folder / "Train_v1.txt").write_text(
        "TrainSen\t1\tI love queues #Sarcasm #mondays\nTrainSen\t0\tThe bus came\n"
        "TrainSen\t1\t#not\n"
    )

    def voted(text, votes, lang="en"):
        return {"text": text, "annotations": dict(enumerate(votes)), "lang": lang}

    corpora = {
        "MP": [
            voted({"post": "It broke", "reply": "What quality"}, ["1", "1", "1", "0"]),
            voted({"post": "Se rompió", "reply": "Qué calidad"}, ["1"], "es"),
        ],
        "CSC": [voted({"context": "Sam is late", "response": "Glad you came"}, "1346")],
    }
    with zipfile.ZipFile(folder / "data_practice_phase.zip", "w") as archive:
        for name, rows in corpora.items():
            archive.writestr(f"{name}/{name}_train.json", json.dumps(dict(enumerate(rows))))
            archive.writestr(f"{name}/{name}_dev.json", "{}")
    return folder
