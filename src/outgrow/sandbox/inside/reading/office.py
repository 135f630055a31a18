"""What the converter to Markdown would lose of a Word or PowerPoint file."""

import io
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

# Markdown has no mark for these, and 10³ is not 103.
RAISED = str.maketrans("0123456789-\u2212", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻")
LOWERED = str.maketrans("0123456789-\u2212", "₀₁₂₃₄₅₆₇₈₉₋₋")

# From the property that shifts a run of text, to the end of the run or of its paragraph.
_SHIFTED = re.compile(
    r'(?:<w:vertAlign w:val="(?:superscript|(subscript))"|<a:rPr [^<>]*baseline="(-)?[1-9])'
    r".*?</(?:[wam]:[rp]|w:pPr|a:br|a:fld)>",
    re.DOTALL,
)
_TEXT = re.compile(r"(?<=[>;])[^<>&]+(?=[<&])")  # and neither a tag nor an entity
_WITH_TEXT = re.compile(r"word/(document|footnotes|endnotes)\d*\.xml|ppt/(slides|notesSlides)/[^/]+\.xml")
_MARGIN = re.compile(r"word/(header|footer|comments)\d*\.xml")


def with_shifted_digits(content: bytes) -> bytes:
    """The same file, with characters of their own for the digits in superscripts and subscripts."""
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        parts = {name: old.read(name) for name in old.namelist() if _WITH_TEXT.fullmatch(name)}
        changed = {name: shifted for name, xml in parts.items() if (shifted := _shifted(xml)) != xml}
        for name in old.namelist() if changed else ():
            new.writestr(name, changed.get(name) or old.read(name))
    return file.getvalue() if changed else content


def margins(content: bytes) -> Iterator[str]:
    """Each header, footer and comment."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for part in filter(None, map(_MARGIN.fullmatch, archive.namelist())):
            root = ElementTree.fromstring(_shifted(archive.read(part[0])))
            for each in root if part[1] == "comments" else [root]:
                author = "".join(f" by {name}" for key, name in each.items() if key.endswith("}author"))
                if text := " ".join("".join(map(_said, each.iter())).split()):
                    yield f"[{part[1].removesuffix('s')}{author}] {text}"


def _said(element: ElementTree.Element) -> str:
    tag = element.tag.rpartition("}")[2]
    return (element.text or "") if tag == "t" else " " * (tag in ("p", "tab", "ptab", "br"))


def _shifted(xml: bytes) -> bytes:
    def shift(run: re.Match[str]) -> str:
        return _TEXT.sub(lambda text: text[0].translate(LOWERED if any(run.groups()) else RAISED), run[0])

    return _SHIFTED.sub(shift, xml.decode(errors="surrogateescape")).encode(errors="surrogateescape")
