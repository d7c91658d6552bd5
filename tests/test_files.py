import os

import pytest

from spongescrapy.files import replacing, write_atomically


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / ("n" * 255)
    write_atomically(path, "old")
    with pytest.raises(TypeError), replacing(path) as file:
        file.writelines([b"new", None])
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_private_file_is_private_from_its_first_byte(tmp_path):
    with replacing(tmp_path / "token", durable=True, mode=0o600) as file:
        assert os.fstat(file.fileno()).st_mode & 0o777 == 0o600
