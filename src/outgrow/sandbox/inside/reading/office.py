"""What the converter to Markdown would lose of a document, a slide show or a book."""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from xml.etree import ElementTree

from .shapes import counted

# Markdown has no mark for these, and 10³ is not 103.
RAISED = str.maketrans("0123456789-\u2212", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻")
LOWERED = str.maketrans("0123456789-\u2212", "₀₁₂₃₄₅₆₇₈₉₋₋")

_ZIPPED = ("docx", "pptx", "odt", "odp", "epub")

# In Word, PowerPoint, OpenDocument and HTML. A group matches if the text is lowered.
_SHIFT = re.compile(
    r'<w:vertAlign w:val="(?:superscript|(subscript))"|<a:rPr [^<>]*baseline="(-)?[1-9]'
    r'|style:text-position="(?:super|(sub|-)|[1-9])|^<su(?:p|(b))|vertical-align:\s*(?:super|(sub))'
)
_REST_OF_RUN = r".*?</(?:[wam]:[rp]|w:pPr|a:br|a:fld|text:span)>"
_STYLED = re.compile(rf'(?s)<(?:w:rStyle w:val="([^"]*)"|text:span text:style-name="([^"]*)">){_REST_OF_RUN}')
_SHIFTED = re.compile(rf"(?s)(?=<)(?:{_SHIFT.pattern}){_REST_OF_RUN}")
_TEXT = re.compile(r"(?<=[>;])[^<>&;]++(?=[<&;])")  # and neither a tag nor an entity
_BEFORE_INLINE_TAG = re.compile(r"(?=</?(?:sup|sub|span|a)[\s/>])")
_CLASSES = re.compile(r"""\sclass=["']([^"']*)""")
_RTF_SHIFTED = re.compile(r"\\(?:super|(sub))\b.*?(?=[{}]|\\(?:nosupersub|plain|super|sub)\b)", re.DOTALL)
_RTF_PIECE = re.compile(r"\\(?:[a-z]+-?\d*|'..|.)|([\d-])")  # a control word, or else a digit
_SYMBOL = re.compile(r'<w:noBreakHyphen ?/>|<w:sym w:font="([^"]*)" w:char="[F0]0(\w\w)" ?/>')
_SYMBOLS = {
    "Symbol": dict(zip(b"abdDmpW-\xa3\xb3\xb0\xb1\xb4", "αβδΔµπΩ-≤≥°±×", strict=True)),
    "Wingdings": dict(zip(b"o\xa8\xfb\xfc\xfd\xfe", "☐☐✗✓☒☑", strict=True)),
}
_PICTURE = re.compile(r"(word/media|ppt/media|Pictures)/.")
_MARGIN = re.compile(r"word/(header|footer|comments)\d*\.xml")

_Styles = Mapping[str, re.Match[str]]  # those that raise or lower, by name


class _Markup(NamedTuple):
    with_text: str  # a pattern for names in the zip
    with_styles: str
    style: re.Pattern[str]


_OFFICE = _Markup(
    r"word/(document|footnotes|endnotes)\d*\.xml|ppt/(slides|notesSlides)/[^/]+\.xml|content\.xml",
    r"(word/)?styles\.xml|content\.xml",
    re.compile(
        r'(?s)<(\w+:style) [^<>]*(?:w:styleId|style:name)="(?P<name>[^"]*)"[^<>]*(?<!/)>(?P<body>.*?)</\1>'
    ),
)
_HTML = _Markup(
    r"(?i).+\.(x?html?|xml)",
    r"(?i).+\.(x?html?|css)",
    re.compile(r"\.(?P<name>[\w-]+)(?=\s*(?:,[^{}<]{,500})?\{(?P<body>[^{}]*))"),
)


def prepared(content: bytes, kind: str) -> tuple[bytes, list[str]]:
    """The file with characters for its symbols and its raised and lowered digits; and notes on the rest."""
    if kind == "rtf":
        return _RTF_SHIFTED.sub(_shifted_rtf, content.decode("latin-1")).encode("latin-1"), []
    if kind not in _ZIPPED:
        return content, []
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        changed = _changed(archive, kind == "epub")
        notes = [*dict.fromkeys(_margins(archive))]  # sections repeat their headers
        if pictures := sum(bool(_PICTURE.match(name)) for name in archive.namelist()):
            notes.append(f"[not shown: {counted(pictures, 'picture')}]")
        return _repacked(archive, changed) if changed else content, notes


def _changed(archive: zipfile.ZipFile, is_book: bool) -> dict[str, bytes]:
    markup, shifted = (_HTML, _shifted_html) if is_book else (_OFFICE, _shifted_office)

    def read(names: str) -> dict[str, str]:
        wanted = filter(re.compile(names).fullmatch, archive.namelist())
        return {name: archive.read(name).decode(errors="surrogateescape") for name in wanted}

    styles = {
        style["name"]: shift
        for sheet in read(markup.with_styles).values()
        for style in markup.style.finditer(sheet)
        if (shift := _SHIFT.search(style["body"]))
    }
    return {
        name: new.encode(errors="surrogateescape")
        for name, text in read(markup.with_text).items()
        if (new := shifted(text, styles)) != text
    }


def _repacked(archive: zipfile.ZipFile, changed: Mapping[str, bytes]) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        for name in archive.namelist():
            new.writestr(name, changed.get(name) or archive.read(name))
    return file.getvalue()


def _margins(archive: zipfile.ZipFile) -> Iterator[str]:
    """Each header, footer and comment."""
    for part in filter(None, map(_MARGIN.fullmatch, archive.namelist())):
        xml = _shifted_office(archive.read(part[0]).decode(errors="surrogateescape"), {})
        root = ElementTree.fromstring(xml.encode(errors="surrogateescape"))
        for each in root if part[1] == "comments" else [root]:
            author = "".join(f" by {name}" for key, name in each.items() if key.endswith("}author"))
            if text := " ".join("".join(map(_said, each.iter())).split()):
                yield f"[{part[1].removesuffix('s')}{author}] {text}"


def _said(element: ElementTree.Element) -> str:
    tag = element.tag.rpartition("}")[2]
    return (element.text or "") if tag == "t" else " " * (tag in ("p", "tab", "ptab", "br"))


def _shifted(run: str, shift: re.Match[str] | None) -> str:
    return _TEXT.sub(lambda text: text[0].translate(_digits(shift)), run) if shift else run


def _shifted_office(xml: str, styles: _Styles) -> str:
    xml = _SHIFTED.sub(lambda run: _shifted(run[0], run), _SYMBOL.sub(_as_text, xml))
    return _STYLED.sub(lambda run: _shifted(run[0], styles.get(run[1] or run[2])), xml)


def _shifted_html(html: str, styles: _Styles) -> str:
    within: list[re.Match[str] | None] = []  # the shift of each open element
    pieces = _BEFORE_INLINE_TAG.split(html)
    for place, piece in enumerate(pieces[1:], 1):
        tag = piece.partition(">")[0]
        if tag.startswith("</"):
            del within[-1:]
        elif not tag.endswith("/"):
            classes = " ".join(_CLASSES.findall(tag)).split()
            within.append(
                next(filter(None, [_SHIFT.search(tag), *map(styles.get, classes), *within[-1:]]), None)
            )
        if within:
            pieces[place] = _shifted(f"{piece}<", within[-1])[:-1]  # text is known by the tag after it
    return "".join(pieces)


def _as_text(symbol: re.Match[str]) -> str:
    font, code = symbol.groups()
    character = _SYMBOLS.get(font, {}).get(int(code, 16), "\ufffd") if font else "-"
    return f"<w:t>{character}</w:t>"


def _shifted_rtf(run: re.Match[str]) -> str:
    def spelled(piece: re.Match[str]) -> str:
        return rf"{{\uc0\u{ord(piece[0].translate(_digits(run)))} }}" if piece[1] else piece[0]

    return _RTF_PIECE.sub(spelled, run[0])


def _digits(shift: re.Match[str]) -> dict[int, int]:
    return LOWERED if any(shift.groups()) else RAISED
