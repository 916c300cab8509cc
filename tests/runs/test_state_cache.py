import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from keras_figlang.errors import InputError
from keras_figlang.runs.state_cache import StateCache

ENTRY = bytes(96)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Holds three entries of 100 bytes, checksums included."""
    monkeypatch.setenv("FIGLANG_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("FIGLANG_CACHE_GB", "3.5e-7")
    return StateCache()


@pytest.mark.parametrize("damage", [lambda b: b[:-2], lambda b: b[:-1] + b"x", lambda b: b""])
def test_a_damaged_entry_is_never_used_and_can_be_replaced(cache, damage):
    cache.put("aa", ENTRY)
    path = cache.folder / "aa" / "aa"
    path.write_bytes(damage(path.read_bytes()))
    assert cache.get("aa") is None
    assert cache.put("aa", ENTRY)
    assert cache.get("aa") == ENTRY


def test_an_entry_under_the_wrong_name_is_never_used(cache):
    cache.put("aa1", ENTRY)
    (cache.folder / "aa" / "aa1").rename(cache.folder / "aa" / "aa2")
    assert cache.get("aa2") is None


def test_the_limit_holds_and_the_entries_wanted_longest_ago_go_first(cache):
    assert [cache.put(key, ENTRY) for key in ("aa", "bb", "cc", "dd")] == [True, True, True, False]
    for age, key in enumerate(("aa", "bb", "cc")):
        os.utime(cache.folder / key / key, (age, age))
    cache.make_room(100, keep={"aa"})
    assert cache.put("dd", ENTRY)
    assert [key in cache for key in ("aa", "bb", "cc", "dd")] == [True, False, True, True]
    assert cache.usage() == (3, 300)


def test_writers_and_a_cleaner_at_once_never_see_a_wrong_entry(cache):
    def work(worker):
        own, seen = StateCache(), set()
        for _ in range(50):
            own.make_room(100)
            own.put("aa", ENTRY)
            seen.add(own.get("aa"))
            if worker == 0:
                own.clear()
        return seen

    with ThreadPoolExecutor(3) as pool:
        assert set().union(*pool.map(work, range(3))) - {None} == {ENTRY}


def test_the_command_shows_and_clears(cache, figlang):
    cache.put("aa", ENTRY)
    assert "1 texts" in figlang("cache").stdout
    assert "0 texts" in figlang("cache", "clear").stdout


def test_a_limit_that_is_no_number_is_refused(monkeypatch):
    monkeypatch.setenv("FIGLANG_CACHE_GB", "lots")
    with pytest.raises(InputError, match="FIGLANG_CACHE_GB"):
        StateCache()


def test_it_leaves_room_on_the_disk(cache, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1e9))
    assert not cache.put("aa", ENTRY)
