"""What the converter to Markdown would lose of a document or a slide show."""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from xml.etree import ElementTree

# Markdown has no mark for these, and 10³ is not 103.
RAISED = str.maketrans("0123456789-\u2212", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻")
LOWERED = str.maketrans("0123456789-\u2212", "₀₁₂₃₄₅₆₇₈₉₋₋")

ZIPPED = ("docx", "pptx", "odt", "odp")

# In Word, PowerPoint and OpenDocument. A group matches if the text is lowered.
_SHIFT = re.compile(
    r'<w:vertAlign w:val="(?:superscript|(subscript))"|<a:rPr [^<>]*baseline="(-)?[1-9]'
    r'|style:text-position="(?:super|(sub|-)|[1-9])'
)
_REST_OF_RUN = r".*?</(?:[wam]:[rp]|w:pPr|a:br|a:fld|text:span)>"
_STYLE = re.compile(
    r'(?s)<(\w+:style) [^<>]*(?:w:styleId|style:name)="(?P<name>[^"]*)"[^<>]*(?<!/)>(?P<body>.*?)</\1>'
)
_STYLED = re.compile(rf'(?s)<(?:w:rStyle w:val="([^"]*)"|text:span text:style-name="([^"]*)">){_REST_OF_RUN}')
_SHIFTED = re.compile(rf"(?s)(?=<)(?:{_SHIFT.pattern}){_REST_OF_RUN}")
_TEXT = re.compile(r"(?<=[>;])[^<>&]+(?=[<&])")  # and neither a tag nor an entity
_WITH_TEXT = re.compile(
    r"word/(document|footnotes|endnotes)\d*\.xml|ppt/(slides|notesSlides)/[^/]+\.xml|content\.xml"
)
_WITH_STYLES = ("word/styles.xml", "styles.xml", "content.xml")
_RTF_SHIFTED = re.compile(r"\\(?:super|(sub))\b.*?(?=[{}]|\\(?:nosupersub|plain|super|sub)\b)", re.DOTALL)
_RTF_PIECE = re.compile(r"\\(?:[a-z]+-?\d*|'..|.)|([\d-])")  # a control word, or else a digit
_SYMBOL = re.compile(r'<w:noBreakHyphen ?/>|<w:sym w:font="([^"]*)" w:char="[F0]0(\w\w)" ?/>')
_SYMBOLS = {
    "Symbol": dict(zip(b"abdDmpW-\xa3\xb3\xb0\xb1\xb4", "αβδΔµπΩ-≤≥°±×", strict=True)),
    "Wingdings": dict(zip(b"o\xa8\xfb\xfc\xfd\xfe", "☐☐✗✓☒☑", strict=True)),
}
_PICTURE = re.compile(r"(word/media|ppt/media|Pictures)/.")
_MARGIN = re.compile(r"word/(header|footer|comments)\d*\.xml")


def spelled_out(content: bytes, kind: str) -> bytes:
    """The same file, with characters of their own for symbols, and for raised and lowered digits."""
    if kind == "rtf":
        return _RTF_SHIFTED.sub(_shifted_rtf, content.decode("latin-1")).encode("latin-1")
    if kind not in ZIPPED:
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        sheets = (old.read(name).decode(errors="replace") for name in _WITH_STYLES if name in old.namelist())
        styles = {
            each["name"]: _SHIFT.search(each["body"]) for xml in sheets for each in _STYLE.finditer(xml)
        }
        parts = {name: old.read(name) for name in old.namelist() if _WITH_TEXT.fullmatch(name)}
        changed = {name: shifted for name, xml in parts.items() if (shifted := _shifted(xml, styles)) != xml}
        for name in old.namelist() if changed else ():
            new.writestr(name, changed.get(name) or old.read(name))
    return file.getvalue() if changed else content


def margins(content: bytes) -> Iterator[str]:
    """Each header, footer and comment."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for part in filter(None, map(_MARGIN.fullmatch, archive.namelist())):
            root = ElementTree.fromstring(_shifted(archive.read(part[0]), {}))
            for each in root if part[1] == "comments" else [root]:
                author = "".join(f" by {name}" for key, name in each.items() if key.endswith("}author"))
                if text := " ".join("".join(map(_said, each.iter())).split()):
                    yield f"[{part[1].removesuffix('s')}{author}] {text}"


def pictures(content: bytes) -> int:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return sum(bool(_PICTURE.match(name)) for name in archive.namelist())


def _said(element: ElementTree.Element) -> str:
    tag = element.tag.rpartition("}")[2]
    return (element.text or "") if tag == "t" else " " * (tag in ("p", "tab", "ptab", "br"))


def _shifted(xml: bytes, styles: Mapping[str, re.Match[str] | None]) -> bytes:
    def shifted(run: str, shift: re.Match[str] | None) -> str:
        return _TEXT.sub(lambda text: text[0].translate(_digits(shift)), run) if shift else run

    text = _SYMBOL.sub(_as_text, xml.decode(errors="surrogateescape"))
    text = _SHIFTED.sub(lambda run: shifted(run[0], run), text)
    text = _STYLED.sub(lambda run: shifted(run[0], styles.get(run[1] or run[2])), text)
    return text.encode(errors="surrogateescape")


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
