"""Made-up files in HAHA 2021's layout, whose texts give their labels away."""

import csv
import random

HEADER = ["id", "text", "is_humor", "votes_no", "humor_rating", "humor_mechanism", "humor_target"]
MECHANISMS = {"dog": "absurd", "rain": "irony", "work": "wordplay"}
TARGETS = {"wife": "women", "doctor": "professions"}
FILLERS = ["the", "day", "love", "great", "again", "time", "niño", "café", "just", "now"]


def tweet(number):
    """One in three is no joke, and one joke in four is not annotated."""
    draw = random.Random(number)
    filler = f"{' '.join(draw.choices(FILLERS, k=3))} {number}"
    if number % 3 == 0:
        return [f"tweet{number}", f"news {filler}", 0, 5, "NULL", "", ""]
    cue, mocked = draw.choice(list(MECHANISMS)), draw.sample(list(TARGETS), draw.randrange(3))
    notes = [MECHANISMS[cue], "; ".join(TARGETS[word] for word in mocked)]
    text = f"- {cue}, {' '.join(mocked)}\n- {filler}"
    return [f"tweet{number}", text, 1, 0, 1.5 + len(mocked), *(notes if number % 4 else ["", ""])]


def write_haha(folder):
    for name, numbers in {
        "train": range(600),
        "dev_gold": range(600, 720),
        "test_gold": range(720, 840),
    }.items():
        with (folder / f"haha_2021_{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([HEADER, *map(tweet, numbers)])
    return folder
