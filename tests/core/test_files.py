import os

import pytest

import lrstats as lr
from lrstats.core.files import write_atomically


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    path = tmp_path / "table.txt"
    write_atomically(path, "old χ²")

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(lr.DataError, match="No space left"):
        write_atomically(path, "new")
    assert [(file.name, file.read_text("utf-8")) for file in tmp_path.iterdir()] == [("table.txt", "old χ²")]
