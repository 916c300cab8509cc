import numpy as np
import pytest

from keras_figlang.data.examples import Example
from keras_figlang.data.tasks.answers import format_answers, read_answers
from keras_figlang.data.tasks.built_in import TASKS
from keras_figlang.errors import InputError

TARGET = TASKS["demo"].target
EXAMPLES = [Example(name, "a", label="SARCASM") for name in ("r_1", "r_2")]


@pytest.fixture
def read(tmp_path):
    def read(text, examples=EXAMPLES):
        (tmp_path / "answer.txt").write_text(text)
        return read_answers(tmp_path / "answer.txt", examples, TARGET).argmax(axis=1).tolist()

    return read


def test_the_shared_tasks_format():
    assert format_answers(EXAMPLES, np.eye(2)[[1, 0]], TARGET) == "r_1,SARCASM\nr_2,NOT_SARCASM\n"


@pytest.mark.parametrize(
    "text",
    [
        "r_2,NOT_SARCASM\nr_1,SARCASM",
        "\ufeffid,label\r\nr_1, sarcasm\r\n,\u00a0,\r\nR_2,Not Sarcasm,\r\n",
        'My answers\n\nsep=;\n"r_1";"SARCASM"\n"r_2";"NOT_SARCASM"\n',
        "SARCASM,r_1\nNOT_SARCASM,r_2\n",
        "r_1,SARCASM,0.9\nr_2,NOT_SARCASM,0.2\n",
        "r_1\tSARCASM\nr_2\tNOT_SARCASM\n",
    ],
)
def test_answers_as_people_save_them_read_alike(read, text):
    assert read(text) == [1, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("r_1,SARCASM\n", "no answer for 1 of 2 rows, 'r_2' first"),
        ("r_1,SARCASM\nr_1,SARCASM\n", "line 2: a second answer"),
        ("t_1,SARCASM\n", "line 1: no row has the id 't_1'"),
        ("r_1,SARCASM\nr_2,maybe\n", "line 2: unknown label 'maybe'"),
        ("r_1\n", "line 1: expected id,LABEL"),
    ],
)
def test_a_bad_answer_file_is_explained(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_awkward_ids_stay_text_and_read_back(read):
    examples = [Example(name, "a", label="SARCASM") for name in ("=1+1", 'a,"b"', 7)]
    text = format_answers(examples, np.eye(2)[[1, 0, 1]], TARGET)
    assert text.startswith("'=1+1,")
    assert read(text, examples) == [1, 0, 1]
    assert read(text.replace("'=", "="), examples) == [1, 0, 1]
