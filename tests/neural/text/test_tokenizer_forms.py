"""A checkpoint whose token ids we would get wrong is refused."""

import json
import shutil

import pytest
from tokenizers import AddedToken, Tokenizer, normalizers, pre_tokenizers

import keras_figlang
from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.text.tokenizers import checked_tokenizer
from tests.support.tiny_encoders import FAMILIES


def changed(encoder, tmp_path, change):
    folder = shutil.copytree(encoder, tmp_path / "encoder")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    change(tokenizer)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def setting(name, value):
    return lambda tokenizer: setattr(tokenizer, name, value)


@pytest.mark.parametrize("family", FAMILIES)
def test_padding_truncation_and_control_tokens_are_no_difference(encoders, tmp_path, family):
    def change(tokenizer):
        tokenizer.enable_padding(length=99)
        tokenizer.enable_truncation(3)
        tokenizer.add_special_tokens(["<extra>"])
        tokenizer.add_tokens(["   "])

    pretrained = Pretrained(str(changed(encoders[family], tmp_path, change)))
    assert pretrained.reference_ids == Pretrained(str(encoders[family])).reference_ids != {}
    checked_tokenizer(pretrained)


@pytest.mark.parametrize(
    ("family", "change", "cause"),
    [
        ("roberta", setting("pre_tokenizer", pre_tokenizers.Metaspace(split=False)), "split"),
        ("robertuito", setting("pre_tokenizer", pre_tokenizers.Whitespace()), "Metaspace alone"),
        ("robertuito", lambda each: setattr(each.model, "fuse_unk", True), "fuse_unk"),
        ("robertuito", setting("normalizer", normalizers.Nmt()), "Nmt step"),
        (
            "roberta",
            setting("pre_tokenizer", pre_tokenizers.ByteLevel(add_prefix_space=True)),
            "add_prefix_space",
        ),
        ("roberta", lambda each: setattr(each.model, "end_of_word_suffix", "</w>"), "suffix"),
        ("roberta", lambda each: each.add_tokens(["@usuario"]), "'@usuario' has no embedding"),
        (
            "modernbert",
            lambda each: each.add_tokens([AddedToken("ing", single_word=True)]),
            "'ing' has single_word",
        ),
        ("bert", lambda each: each.add_special_tokens([AddedToken("hashtag")]), "added tokens"),
        (
            "roberta",
            setting("normalizer", normalizers.Replace("O", "o")),
            "its rules split 'Oh great",
        ),
        ("bert", setting("pre_tokenizer", pre_tokenizers.WhitespaceSplit()), "its rules"),
        ("xlm-roberta", setting("normalizer", normalizers.Lowercase()), "its rules"),
    ],
)
def test_another_form_is_refused_with_its_cause(encoders, tmp_path, family, change, cause):
    with pytest.raises(InputError, match=cause):
        checked_tokenizer(Pretrained(str(changed(encoders[family], tmp_path, change))))


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("added_tokens.json", {"<mask>": 4, "@user": 400}, "such as '@user'"),
        ("tokenizer_config.json", {"add_prefix_space": True}, "add_prefix_space"),
        ("vocab.json", {"▁": 0, "a": 1}, "Metaspace"),
    ],
)
def test_so_is_one_in_older_files(encoders, tmp_path, file, content, cause):
    shutil.copy(encoders["roberta"] / "config.json", tmp_path)
    Tokenizer.from_file(str(encoders["roberta"] / "tokenizer.json")).model.save(str(tmp_path))
    (tmp_path / file).write_text(json.dumps(content))
    with pytest.raises(InputError, match=cause):
        checked_tokenizer(Pretrained(str(tmp_path)))


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("tokenizer_config.json", '{"normalization": true}', "normalization"),
        ("vocab.txt", "uncounted", "not as expected"),
        ("bpe.codes", "alone", "no pair"),
    ],
)
def test_so_is_one_in_fast_bpes_files(encoders, tmp_path, file, content, cause):
    folder = shutil.copytree(encoders["bertweet"], tmp_path / "encoder")
    (folder / file).write_text(content)
    with pytest.raises(InputError, match=cause):
        checked_tokenizer(Pretrained(str(folder)))


def test_training_a_student_and_building_all_refuse(figlang, encoders, tmp_path):
    folder = changed(
        encoders["roberta"], tmp_path, setting("normalizer", normalizers.Replace("O", "o"))
    )
    (tmp_path / "student.json").write_text('{"kind": "convolution"}')
    for flags in (["--dry-run"], ["--recipe", "student.json"]):
        result = figlang("train", "--task", "demo", "--encoder", folder, *flags)
        assert result.returncode == 2 and "wrong token ids" in result.stderr
    with pytest.raises(InputError, match="wrong token ids"):
        keras_figlang.build(encoder=str(folder))


def test_a_bert_with_xlm_rs_tokenizer_gets_its_special_tokens(encoders, tmp_path):
    shutil.copy(encoders["bert"] / "config.json", tmp_path)
    shutil.copy(encoders["xlm-roberta"] / "tokenizer.json", tmp_path)
    found = Pretrained(str(tmp_path)).vocabulary
    assert (found.start_id, found.end_id, found.mask_id, found.separators) == (0, 2, 4, 2)
