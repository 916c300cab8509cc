"""Made-up posts whose words show their labels, but not always."""

import random

from tests.support.files import write_csv

_WORDS = {
    "yes": ["great", "love", "brilliant", "sure"],
    "no": ["thanks", "agree", "helpful", "noted"],
}
_TOPICS = {"work": "office", "sport": "match", "food": "dinner"}


def posts(count, seed=0, noise=0.25):
    draw, rows = random.Random(seed), []
    for number in range(count):
        label, topic = draw.choice(list(_WORDS)), draw.choice(list(_TOPICS))
        other = "no" if label == "yes" else "yes"
        words = [draw.choice(_WORDS[other if draw.random() < noise else label]) for _ in range(3)]
        text = " ".join([*words, _TOPICS[topic], f"{seed}x{number}"])
        rows.append(
            {"text": text, "sarcastic": label, "topic": topic, "stars": 1.5 + words.count("love")}
        )
    return rows


def write_posts(path, rows, columns=None):
    columns = columns or list(rows[0])
    return write_csv(path, [columns, *([row.get(name) for name in columns] for row in rows)])
