import io
import tarfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from outgrow import limits
from outgrow.errors import OutgrowError
from outgrow.vm import archive
from tests.vm.support import tar

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)
names = st.lists(st.text("aé \n-", min_size=1, max_size=70), min_size=1, max_size=4).map("/".join)


@quick
@given(st.dictionaries(names, st.binary(max_size=1100), max_size=4))
def test_what_tar_packed_comes_out_the_same(contents):
    file = io.BytesIO(tar(*contents.items()))
    assert {str(m.path): b"".join(archive.content(file, m)) for m in archive.members(file)} == contents


@quick
@given(st.text("a./", min_size=1, max_size=120), st.integers(0, 2048), st.binary(max_size=8))
def test_any_archive_is_refused_or_stays_within_its_folder_and_size(name, place, damage):
    packed = tar((name, b"content"))
    with suppress(OutgrowError):
        for member in archive.members(io.BytesIO(packed[:place] + damage + packed[place + len(damage) :])):
            assert not member.path.is_absolute() and ".." not in member.path.parts
            assert member.offset + member.size <= len(packed)


@pytest.mark.parametrize("size", [-512, 2**40])
def test_a_size_that_lies_is_refused(size):
    header = tarfile.TarInfo("file")
    header.size = size
    with pytest.raises(OutgrowError, match="bad archive"):
        archive.members(io.BytesIO(header.tobuf(tarfile.GNU_FORMAT) + bytes(1024)))


def test_too_many_files_and_too_long_a_name_are_refused(monkeypatch):
    with pytest.raises(OutgrowError, match="too long"):
        archive.members(io.BytesIO(tar(("a" * 5000, b""))))
    monkeypatch.setattr(limits, "COPIED_FILES", 2)
    with pytest.raises(OutgrowError, match="more than 2 files"):
        archive.members(io.BytesIO(tar(*((name, b"") for name in "abcde"))))
