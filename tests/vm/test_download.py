import hashlib

import pytest

from outgrow.errors import OutgrowError
from outgrow.vm import download
from tests.vm.support import web_server

IMAGE = bytes(range(256)) * 1000
SHA256 = hashlib.sha256(IMAGE).hexdigest()


@pytest.fixture
def target(home):
    download.cache().mkdir(parents=True)
    return download.cache() / "image.qcow2"


@pytest.fixture
def starts():
    return []


@pytest.fixture
def mirror(starts):
    def respond(url, headers):
        start = int(headers["Range"].removeprefix("bytes=").rstrip("-"))
        starts.append(start)
        if start >= len(IMAGE):
            return 416, {}, b""
        return {
            "/good": (206, {}, IMAGE[start:]),
            "/breaks": (206, {"Content-Length": len(IMAGE) - start}, IMAGE[start : start + 100_000]),
            "/no-ranges": (200, {}, IMAGE),
            "/moved": (302, {"Location": "/good"}, b""),
            "/forged": (200, {}, IMAGE[::-1]),
        }.get(url.path, (404, {}, b"gone"))

    with web_server(respond) as url:
        yield url


def fetch(mirror, target, *paths):
    progress = []
    download.fetch([mirror + path for path in paths], SHA256, target, lambda *step: progress.append(step))
    return progress


def test_a_broken_download_goes_on_where_it_stopped(mirror, target, starts):
    progress = fetch(mirror, target, "/breaks")
    assert target.read_bytes() == IMAGE
    assert starts == [0, 100_000, 200_000]
    assert progress[-1] == (len(IMAGE), len(IMAGE))


@pytest.mark.parametrize("path", ["/good", "/no-ranges", "/moved"])
@pytest.mark.parametrize("left", [IMAGE[:999], IMAGE, b"junk"], ids=["half", "whole", "junk"])
def test_what_an_earlier_run_left_is_used_or_replaced(mirror, target, path, left):
    target.with_name("image.qcow2.part").write_bytes(left)
    fetch(mirror, target, path)
    assert target.read_bytes() == IMAGE
    assert list(target.parent.iterdir()) == [target]


@pytest.mark.parametrize("first", ["/gone", "/forged"])
def test_the_archive_is_the_fallback(mirror, target, first):
    fetch(mirror, target, first, "/good")
    assert target.read_bytes() == IMAGE


def test_an_image_with_another_hash_is_never_kept(mirror, target):
    with pytest.raises(OutgrowError, match=r"(?s)forged: its SHA-256.*gone: HTTP 404.*--image"):
        fetch(mirror, target, "/forged", "/gone")
    assert not target.exists()


def test_a_cached_image_is_checked_and_fetched_again_only_if_damaged(mirror, target, starts):
    target.write_bytes(IMAGE)
    fetch(mirror, target, "/good")
    assert starts == []
    target.write_bytes(IMAGE[:-1])
    fetch(mirror, target, "/good")
    assert target.read_bytes() == IMAGE
