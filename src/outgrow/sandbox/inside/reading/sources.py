"""An open file: unpacked, with its kind and its encoding known. Nothing is parsed here."""

import codecs
import io
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from importlib import import_module
from typing import IO, Literal

from .. import libraries

Kind = Literal["text", "notebook", "pdf", "sqlite", "image", "office", "tar", "binary"]

_PACKERS = {"gzip": rb"\x1f\x8b\x08", "bz2": rb"BZh\d1AY", "lzma": rb"\xfd7zXZ\0"}
_SIGNATURES: dict[Kind, bytes] = {
    "pdf": rb"\s*%PDF-",
    "sqlite": rb"SQLite format 3\0",
    "image": rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|BM....\0{4}|....ftypavif",
    "office": rb"PK\x03\x04|PK\x05\x06|\xd0\xcf\x11\xe0|\{\\rtf",  # or any other zip
    "tar": rb".{257}ustar[\0 ]",
}
_MARKS = {"utf-32": rb"\xff\xfe\0\0|\0\0\xfe\xff", "utf-16": rb"\xff\xfe|\xfe\xff"}
# Left to itself, charset-normalizer takes "Herr Müller" for Urdu. Even these few decode each other's bytes,
# so beside each is the range in which it has its everyday letters.
_EVERYDAY = {
    "cp1251": rb"[\xc0-\xff]",
    "cp1253": rb"[\xb4-\xfe\xa2]",
    "cp932": rb"[\x81-\x98].",
    "cp949": rb"[\xa1-\xc8][\xa1-\xfe]",
    "gb18030": rb"[\xa1-\xd7][\xa1-\xfe]",
    "cp950": rb"[\xa1-\xc6].",
}
_RARER = {"cp1253": 0.05, "cp950": 0.15}  # they must fit better by this much
# Nor can it tell these from cp1252, and chardet takes one short list of Western names in ten for cp1250.
# Of each language: its telling letters, then its others.
_LATIN = {
    "cp1250": (
        ("łąż", "ćęńóśź"),
        ("šžýť", "áäčďéěíĺľňóôŕřúů"),
        ("šž", "čćđ"),
        ("őű", "áéíóöúü"),
        ("şţ", "ăâî"),
    ),
    "cp1254": (("\u011f\u0131\u015f", "âçîöü"),),
}
_CONTROLS = bytes([*range(0x07), *range(0x0E, 0x1A)])
_OPENING = 8192  # bytes that tell text from what is not
_CHUNK = 1 << 16
_PIECES = 32  # of a sample
_PIECE = 32 * 1024


class Unreadable(Exception):
    """Its message names the cause."""


def signature(start: bytes) -> Kind | None:
    return next((kind for kind, mark in _SIGNATURES.items() if re.match(mark, start, re.DOTALL)), None)


def _is_text(start: bytes) -> bool:
    """Text may have a few control characters. Among lines, the zeros of a crash count as one at most."""
    if b"\0" in start and (b"\n" in start or b"\r" in start):
        start = re.sub(b"\0\0+", b"\0", start).removeprefix(b"\0").replace(b"\n\0", b"\n")
    return len(start) - len(start.translate(None, _CONTROLS)) <= max(1, len(start) // 100)


def _has_letters_of(page: str, evidence: bytes) -> bool:
    """Whether it has three letters of one of its languages, one within a word, and hardly any other."""
    text = evidence.decode(page, "replace").lower()
    letters = Counter(re.findall(r"[^\W\d_a-z]", text))
    return len(letters) > 2 and any(
        sum(letters[letter] for letter in telling + others) >= 0.9 * letters.total()
        and re.search(rf"[^\W\d][{telling}]|ł[^\W\d]", text)
        for telling, others in _LATIN[page]
    )


def _is_mostly_utf8(content: bytes) -> bool:
    """Other encodings seldom form UTF-8 by chance, while logs often have a stray byte or a cut end."""
    text = content.decode(errors="replace")
    return len(text) - len(text.encode("ascii", "ignore")) >= 2 * text.count("\ufffd")


def _rare_share(text: str, page: str) -> float:
    letters = [letter.encode(page, "ignore") for letter in set(text) if not letter.isascii()]
    return sum(not re.fullmatch(_EVERYDAY[page], letter) for letter in letters) / len(letters)


def _code_page(evidence: bytes) -> str:
    # Accented letters stand among plain ones; those of other scripts stand together.
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", evidence)]
    is_latin = 2 * sum(run for run in runs if run > 2) <= sum(runs)
    latin = next((page for page in _LATIN if _has_letters_of(page, evidence)), "cp1252")
    with libraries.borrowed():
        from charset_normalizer import from_bytes

        doubts = {
            page: match.chaos + (_rare_share(str(match), page) if page != latin else -1 if is_latin else 0.3)
            for page in (latin, *_EVERYDAY)
            for match in from_bytes(evidence, cp_isolation=[page], threshold=1)
        }
    return min(doubts, key=lambda page: doubts[page] + _RARER.get(page, 0), default="utf-8")


class Source:
    def __init__(self, file: IO[bytes], path: str, scan: int) -> None:
        """No more than `scan` bytes are held in memory; -1 stands for all."""
        self.path, self.scan = path, scan
        self.stored_size = file.seek(0, os.SEEK_END)
        file.seek(0)
        start = file.read(8)
        self.packer = next((name for name, mark in _PACKERS.items() if re.match(mark, start)), "")
        file.seek(0)
        self._stream: IO[bytes] = import_module(self.packer).open(file) if self.packer else file
        name = re.sub(r"\.(gz|bz2|xz)$", "", path.lower())
        self.suffix = os.path.splitext(name)[1]

    def stream(self) -> IO[bytes]:
        self._stream.seek(0)
        return self._stream

    @cached_property
    def head(self) -> bytes:
        return self.stream().read(self.scan)

    @property
    def is_whole(self) -> bool:
        return len(self.head) != self.scan

    @cached_property
    def kind(self) -> Kind:
        if kind := signature(self.head):
            return kind
        start = self._opening()
        if not _is_text(start.decode(self._marked, "replace").encode() if self._marked else start):
            return "binary"
        return "notebook" if self.suffix == ".ipynb" else "text"

    def _opening(self) -> bytes:
        """A log that was cut to nothing while in use starts with as many zeros as it had bytes."""
        if (start := self.head[:_OPENING]) != bytes(_OPENING):
            return start
        stream = self.stream()
        if not self.packer:
            stream.seek(-_OPENING, os.SEEK_END)
        blocks = iter(partial(stream.read, _OPENING), b"")
        return next((block + stream.read(_OPENING) for block in blocks if block != start), start)

    @cached_property
    def _marked(self) -> str | None:
        return next((name for name, mark in _MARKS.items() if re.match(mark, self.head)), None)

    @property
    def is_plain(self) -> bool:
        """Whether reading it takes no parser, and so no sandbox."""
        return not self.packer and self.kind == "text"

    @cached_property
    def encoding(self) -> str:
        if self._marked:
            return self._marked
        try:
            codecs.utf_8_decode(self.head, "strict", self.is_whole)
        except UnicodeDecodeError as error:
            if not _is_mostly_utf8(self.head):
                start = max(self.head.rfind(b"\n", 0, error.start) + 1, error.start - 1024)
                lines = io.BytesIO(self.head[start : start + 2 * _PIECE]).readlines(_PIECE)
                return _code_page(b"".join(lines))  # half a character would rule out its encoding
        return "utf-8-sig" if self.head.startswith(codecs.BOM_UTF8) else "utf-8"

    def text(self, encoding: str = "") -> io.TextIOWrapper:
        """A byte that the encoding lacks is spelled out, as \\x81."""
        encoding = encoding or self.encoding  # before the stream is rewound, as finding it reads
        self._text = io.TextIOWrapper(self.stream(), encoding, "backslashreplace")  # or it would close
        return self._text

    def chunks(self) -> Iterator[str]:
        """The text a part at a time, with one zero for each run of them."""
        is_in_run = False
        for chunk in iter(partial(self.text().read, _CHUNK), ""):
            short = re.sub("\0\0+", "\0", chunk) if "\0" in chunk else chunk
            if short := short.removeprefix("\0" * is_in_run):
                yield short
            is_in_run = chunk.endswith("\0")

    def has_lone_cr(self, lines: int) -> bool:
        """Whether one of its first so many lines, or of those just after, ends in a CR alone."""
        text = self.text(self._marked or "latin-1")
        while lines > 0 and (chunk := text.read(_CHUNK)):
            lines -= chunk.count("\n")
        return text.newlines == "\r" or (isinstance(text.newlines, tuple) and "\r" in text.newlines)

    def sample(self) -> tuple[list[str], float]:
        """The text with its own line ends, or pieces from all over it; and which share of it that is."""
        if self.is_whole:
            return [self.head.decode(self.encoding, "backslashreplace")], 1
        # A packed file cannot be entered in the middle.
        stream, size = (io.BytesIO(self.head), self.scan) if self.packer else (self._stream, self.stored_size)
        mark = self.head[: len("".encode(self.encoding))]
        length = min(_PIECE, size // _PIECES)
        pieces = []
        for number in range(_PIECES):
            stream.seek(place := (size - length) * number // (_PIECES - 1) & ~3)
            piece = mark * bool(place) + stream.read(length + 3 * (number == _PIECES - 1))
            pieces.append(piece.decode(self.encoding, "ignore"))
        return pieces, length * _PIECES / size

    @property
    def size(self) -> str:
        stored = f"{self.stored_size:,} bytes"
        if not self.packer:
            return stored
        return f"{stored} of {self.packer}, {'over ' * (not self.is_whole)}{len(self.head):,} unpacked"


@contextmanager
def opened(path: str, scan: int) -> Iterator[Source]:
    name = os.path.basename(path)
    if os.path.exists(path) and not os.path.isfile(path):
        raise Unreadable(f"{name} is not a regular file. For a folder, use list_files.")
    with ExitStack() as held:
        file = held.enter_context(open(path, "rb"))
        with naming_the_cause(name):
            yield Source(file, path, scan)


@contextmanager
def naming_the_cause(name: str) -> Iterator[None]:
    """Each parser has exceptions of its own, and all mean the same to whoever asked."""
    try:
        yield
    except (Unreadable, MemoryError, ImportError):
        raise
    except Exception as error:
        locked = type(error).__name__ in ("EncryptedError", "PasswordError")
        if locked or getattr(error, "err_code", 0) == 4:  # PDFium's code for a password
            raise Unreadable(f"{name} is encrypted, and needs its password.") from error
        raise Unreadable(f"{name} is damaged, or is not what it seems: {error}") from error
