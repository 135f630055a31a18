import gzip
import io
import re
import sqlite3
import zipfile
from contextlib import closing

import docx
import pptx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from outgrow import limits
from outgrow.sandbox.inside.reading import office, pages
from outgrow.sandbox.inside.reading.pdfs import Pdf
from outgrow.sandbox.inside.reading.pictures import sendable
from outgrow.sandbox.inside.reading.sources import Source
from tests.reading import samples

FILES = {
    "book.xlsx": samples.workbook,
    "book.ods": lambda: samples.open_document("Müller"),
    "letter.docx": samples.letter,
    "letter": samples.letter,
    "deck.pptx": samples.slides,
    "invoice.pdf": lambda: samples.pdf("Invoice", "for Müller"),
    "invoice.pdf.gz": lambda: gzip.compress(samples.pdf("Müller")),
    "app.log.gz": lambda: gzip.compress("Müller\n".encode()),
    "study.ipynb": samples.notebook,
    "files.zip": lambda: samples.zipped(Müller=""),
    "windows.txt": lambda: "Herr Müller\r\n".encode("cp1252"),
    "unicode.txt": lambda: "Müller\r\n".encode("utf-16"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_of_any_common_kind_is_read_as_text_with_its_length(world, agent, preview, name):
    world.file(name, FILES[name]())
    heading, text = agent.call("read_file", name).text.split("\n", 1)
    assert re.search(r"\d (characters|bytes|page)", heading)
    assert "Müller" in text
    assert "Müller" in preview(name, rows=True).text
    assert "Müller" not in preview(name).text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((text, "cp1252") for text in ("Müller", "café", "£12.50", "José Muñoz, São Paulo", "Größe: 12 €")),
        ("1,Smith\n" * 400 + "2,Müller\n", "cp1252"),
        *(
            (text, "cp1250")
            for text in ("Łódź, ul. Piękna", "Jiří Dvořák, Plzeň, Tomáš", "Győr és Pécs, Kőszegi út")
        ),
        *(
            (text, "cp1252")
            for text in ("Søren, Hélène, García", "£5, ¥9, 3 m³", "¿Año? Cañón", "Kõrvemaa, Pärnu, Türi")
        ),
        ("Łódź, ul. Piękna\n" * 5 + "Müller\n", "cp1250"),
        ("Привет, как твои дела сегодня?\n" * 3, "cp1251"),
        ("名前,住所\n山田太郎,東京都\n" * 3, "cp932"),
        ("Şişli, Kad\u0131köy, Muğla, Çanakkale", "cp1254"),
        ("Þórður, Guðrún, Ísafjörður", "cp1252"),
        ("Καλημέρα, πώς είστε σήμερα;\n" * 3, "cp1253"),
        ("姓名,地址\n陳大文,台北市中正區\n" * 3, "cp950"),
        ("hi", "utf-16"),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_the_encoding_that_was_chosen_is_named(world, agent, text, encoding):
    world.file("f.txt", text.encode(encoding))
    assert agent.call("read_file", "f.txt").text.endswith(f"read as {encoding}]\n{text}")


@given(st.text().map(lambda text: f"text: {text}".replace("\0", "")), st.sampled_from(["utf-8-sig", "utf-8"]))
def test_utf_8_is_never_taken_for_anything_else(text, encoding):
    assert Source(io.BytesIO(text.encode(encoding)), "f.txt", -1).sample() == ([text], 1)


def test_any_line_end_ends_a_line(world, agent):
    world.file("f.txt", b"\xef\xbb\xbfa\rb\r\nc\n")
    assert agent.call("read_file", "f.txt").text == "a\nb\nc\n"
    assert agent.call("read_file", "f.txt", line=3).text == "c\n"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_database_gives_its_schema(world, agent, tmp_path, pack):
    world.file("shop.db", pack(samples.database(tmp_path / "shop.db")))
    assert "day TEXT); -- 100 rows" in agent.call("read_file", "shop.db").text


def test_a_long_document_is_paged(world, agent):
    world.file("long.pdf", samples.pdf(*(f"Clause {n}\n" * 30 for n in range(40))))
    first = agent.call("read_file", "long.pdf").text
    line = int(re.search(r"line=(\d+)\)\]$", first)[1])
    assert len(first) <= limits.INLINE_CHARS
    assert "Clause 0" not in agent.call("read_file", "long.pdf", line).text
    assert "Clause 39" in agent.call("read_file", "long.pdf", 1230).text


@pytest.mark.parametrize(("format", "size"), [("PNG", (60, 40)), ("GIF", (60, 40)), ("JPEG", (6000, 4000))])
def test_an_image_comes_back_in_a_form_that_models_take(world, agent, format, size):
    world.file("shot", samples.picture(format, size))
    (image,) = agent.call("read_file", "shot").images
    assert Image.open(io.BytesIO(image.content)).width == min(size[0], limits.IMAGE_SIDE)


def test_every_page_of_a_scan_can_be_seen(world, agent):
    world.file("scan.pdf", samples.scan(5))
    first = agent.call("read_file", "scan.pdf")
    assert (len(first.images), first.text.endswith("line=4)]")) == (3, True)
    assert len(agent.call("read_file", "scan.pdf", 4).images) == 2


def test_an_attached_scan_reaches_the_model_as_pictures(world):
    world.file("scan.pdf", samples.scan(2))
    world.run("Two pages.", request="What does @scan.pdf say?")
    assert len(world.asked()[0].images) == 2


def test_only_pictures_are_taken_for_pictures():
    assert sendable(content := samples.picture(), 100) == content
    assert sendable(Image.new("CMYK", (500, 50)), 100).startswith(b"\x89PNG")
    assert not any(sendable(value, 100) for value in (None, 3, "GIF89a", b"text", [content]))


@pytest.mark.parametrize("name", ["book.xlsx", "letter.docx", "invoice.pdf", "app.log.gz", "study.ipynb"])
def test_a_damaged_file_is_called_so(world, agent, preview, name):
    content = FILES[name]()
    world.file(name, content[: len(content) // 2])
    for result in (agent.call("read_file", name), preview(name)):
        assert result.failure == "failed"
        assert f"{name} is damaged" in result.text


def test_an_encrypted_file_is_called_so(world, agent):
    keys = f"/O<{'ab' * 32}>/U<{'cd' * 32}>"
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -1{keys}>>/ID[<00><00>]/Root".encode()
    world.file("locked.pdf", samples.pdf("secret").replace(b"/Root", lock))
    assert "needs its password" in agent.call("read_file", "locked.pdf").text


def test_other_bytes_are_no_success(world, agent):
    world.file("program", b"\x7fELF\2\1\1\0" + bytes(100))
    assert agent.call("read_file", "program").failure == "failed"


def test_a_document_outside_the_workspace_needs_its_grant_and_no_more(world, tmp_path):
    (path := tmp_path / "letter.docx").write_bytes(samples.letter())
    assert "Müller" in world.agent(allow=f"read:{path}").call("read_file", str(path)).text


def test_plain_text_needs_no_sandbox(world, agent, preview, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    world.file("f.csv", "name\nMüller\n".encode("cp1252"))
    assert "Müller" in agent.call("read_file", "f.csv").text
    assert "Müller" in preview("f.csv", rows=True).text
    assert agent.call("list_files").text == "f.csv"
    assert "bubblewrap" in preview("letter.docx", samples.letter()).text


def test_a_tool_gets_whole_results_and_exceptions(world, agent):
    world.file("docs/long.pdf", samples.pdf(*["Müller\n" * 50] * 30))
    world.file("docs/notes.txt", "hit\n" * 300)
    world.file("docs/.env", "hit")
    world.file("scan.pdf", samples.scan(1))
    body = "from inside.reading import functions\nreturn getattr(functions, name)(argument)"
    world.tool("use", "name: str, argument: str", body)
    assert agent.call("use", "read_file", "docs/long.pdf").text.count("Müller") == 1500
    assert agent.call("use", "list_files", "docs").value == ["docs/long.pdf", "docs/notes.txt"]
    assert agent.call("use", "search_files", "hit").value == [
        f"docs/notes.txt:{n}: hit" for n in range(1, 301)
    ]
    assert "is scanned" in agent.call("use", "read_file", "scan.pdf").text
    assert agent.call("use", "read_file", "absent").failure == "missing"


@given(st.lists(st.text("ab\n", max_size=12), min_size=1, max_size=6), st.integers(0, 20), st.integers(1, 40))
def test_the_start_of_a_pdf_is_the_fewest_pages_that_hold_what_is_wanted(pages, lines, more):
    def is_enough(text):
        return text.count("\n") >= lines and len(text.split("\n", lines)[-1]) >= more

    pdf = Pdf(Source(io.BytesIO(samples.pdf(*pages)), "f.pdf", -1))
    starts = [pdf.text(range(1, count + 2)) + "\n" for count in range(len(pages))]
    assert pdf.start(lines, more) == next(filter(is_enough, starts), starts[-1])


@pytest.mark.parametrize("name", [name for name in FILES if "." in name])
def test_a_file_of_any_common_kind_can_be_attached(world, name):
    world.file(name, FILES[name]())
    world.run("Read.", request=f"Sum up @{name}")
    assert "Müller" in world.asked()[0].last


def test_an_attached_database_comes_with_its_schema(world):
    with closing(sqlite3.connect(world.workspace / "shop.db")) as database:
        database.execute("CREATE TABLE orders (total REAL)")
    world.run("Read.", request="Sum up @shop.db")
    assert re.search(r"orders.*total", world.asked()[0].last, re.DOTALL)


def test_a_few_lines_can_be_asked_for(world, agent):
    world.file("a.py", "".join(f"line {n}\n" for n in range(1, 10)))
    page = agent.call("read_file", "a.py", line=4, lines=2).text
    assert page == "line 4\nline 5\n[more of its 63 bytes: read_file('a.py', line=6)]"
    assert agent.call("read_file", "a.py", line=8, lines=2).text == "line 8\nline 9\n"


@pytest.mark.parametrize("content", [b"\xe9\n" + "Müller\n".encode() * 200, "Müller: Привет".encode()[:-1]])
def test_a_stray_byte_or_a_cut_end_spoils_only_itself(content):
    assert Source(io.BytesIO(content), "f.log", -1).text().read() == content.decode(errors="backslashreplace")


@pytest.mark.parametrize("rows", [2, 300, 5000, 5001])
@pytest.mark.parametrize(
    ("names", "encoding"),
    [("佐藤 山田 鈴木", "cp932"), ("张伟 李娜 王芳", "gb18030"), ("김민수 이서연 박지훈", "cp949")],
)
def test_a_table_of_east_asian_names_is_read_in_its_own_encoding(names, encoding, rows):
    text = "".join(f"{n};{names.split()[n % 3]};{n * 3}\n" for n in range(rows, 0, -1))
    assert Source(io.BytesIO(text.encode(encoding)), "f.csv", -1).encoding == encoding


def test_raised_and_lowered_digits_stay_apart_in_a_word_file(world, agent):
    document = docx.Document()
    paragraph = document.add_paragraph("Price 12")
    paragraph.add_run("99").font.superscript = True
    paragraph.add_run(" for 10")
    paragraph.add_run("2").font.subscript = True
    paragraph.add_run("5").font.superscript = False
    document.styles.add_style("Up", docx.enum.style.WD_STYLE_TYPE.CHARACTER).font.superscript = True
    paragraph.add_run("7", style="Up")
    paragraph.add_run("8", style="Strong")
    world.file("f.docx", samples.saved(document))
    assert "Price 12⁹⁹ for 10₂5⁷**8**" in agent.call("read_file", "f.docx").text


def test_raised_and_lowered_digits_stay_apart_in_an_open_document(world, agent):
    runs = {"0% 100%": "12", "super 58%": "99", "-25% 58%": "2"}
    style = '<style:style style:name="T{}"><style:text-properties style:text-position="{}"/></style:style>'
    styles = "".join(style.format(text, position) for position, text in runs.items())
    spans = "".join(f'<text:span text:style-name="T{text}">{text}</text:span>' for text in runs.values())
    world.file("f.odt", samples.odf("text", f"<text:p>{spans}5</text:p>", styles))
    assert "12⁹⁹₂5" in agent.call("read_file", "f.odt").text


def test_raised_and_lowered_digits_stay_apart_in_rich_text(world, agent):
    world.file("f.rtf", r"{\rtf1\ansi 12{\super\fs16 99} for 10\sub 2\'e9\super -3\nosupersub 5\par}")
    assert "12⁹⁹ for 10₂é⁻³5" in agent.call("read_file", "f.rtf").text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("10<sup>-2</sup>5 of H<sub class='x'>2</sub>O", "10⁻²5 of H₂O"),
        ("<span>10<sup><span>2</span><a id='n1'/>3</sup>4</span><sup/>5", "10²³45"),
        ('10<span style="font-size:70%; vertical-align: super">2</span>5', "10²5"),
        ('<span class="note">10<span class="small up">2</span>5<a class="down">7</a></span>', "10²5₇"),
    ],
)
def test_raised_and_lowered_digits_stay_apart_in_a_book(world, agent, html, text):
    css = "span.up, .note sup {vertical-align: super} .up {color: red} .down{vertical-align:sub}"
    world.file("f.epub", samples.book(html, css))
    assert text in agent.call("read_file", "f.epub").text.splitlines()


@given(
    st.lists(
        st.sampled_from(["<sup>", "</sup>", "<sub/>", "<span class='a1'>", "</span>", "&#49;", "2", "<"])
    )
)
def test_nothing_but_the_height_of_digits_changes_in_a_book(pieces):
    content, _ = office.prepared(samples.book(html := "".join(pieces)), "epub")
    page = zipfile.ZipFile(io.BytesIO(content)).read("one.xhtml").decode()
    assert f"<p>{html}</p>" in page.replace("²", "2")


def test_raised_digits_stay_apart_on_a_slide(world, agent):
    deck = pptx.Presentation()
    paragraph = deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text_frame.paragraphs[0]
    for text, baseline in (("10", "0"), ("-3", "30000"), (" of 20", "0")):
        (run := paragraph.add_run()).text = text
        run.font._element.set("baseline", baseline)
    world.file("f.pptx", samples.saved(deck))
    assert "10⁻³ of 20" in agent.call("read_file", "f.pptx").text


def test_raised_digits_stay_apart_in_a_pdf(world, agent):
    world.file("f.pdf", samples.pdf("1299 or\n12) ' /F 7 Tf 3 Ts (99) Tj /F 11 Tf 0 Ts (or 1299"))
    assert agent.call("read_file", "f.pdf").text.split()[-5:] == ["1299", "or", "12⁹⁹", "or", "1299"]


def test_a_word_file_keeps_its_hyphens_and_symbols_and_counts_its_pictures(world, agent):
    document = docx.Document()
    run = document.add_paragraph().add_run("10")._r
    for tag in ("noBreakHyphen/>", "t>20</w:t>", 'sym w:font="Symbol" w:char="F06D"/>'):
        run.append(docx.oxml.parse_xml(f"<w:r {docx.oxml.ns.nsdecls('w')}><w:{tag}</w:r>")[0])
    document.add_picture(io.BytesIO(samples.picture()))
    world.file("f.docx", samples.saved(document))
    assert {"10-20µ", "[not shown: 1 picture]"} <= set(agent.call("read_file", "f.docx").text.splitlines())


@pytest.mark.parametrize(("width", "pictures"), [(595, 1), (90, 0)])
def test_a_scan_with_a_stamp_is_shown_and_a_page_with_a_logo_is_not(world, agent, width, pictures):
    image = f"ET q {width} 0 0 842 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q BT"
    world.file("f.pdf", samples.pdf(f"Case 1:24-cv-01234 Document 7 Filed 03/05/24 Page 1 of 1) ' {image} ("))
    read = agent.call("read_file", "f.pdf")
    assert "Document 7" in read.text and len(read.images) == pictures


def test_a_pdf_comes_with_what_was_filled_in_and_noted(world, agent):
    field = b"<</Subtype/Widget/FT/Tx/T(amount)/V(4711.00)/Rect[0 0 9 9]>>"
    note = b"<</Subtype/Text/Contents(Rejected by Anna)/Rect[0 0 9 9]>>"
    form = samples.pdf("Amount claimed:").replace(b"/Catalog", b"/Catalog/AcroForm<</Fields[]>>")
    world.file("f.pdf", form.replace(b"/MediaBox", b"/Annots[%b%b]/MediaBox" % (field, note)))
    assert (
        "claimed:\n[field amount] 4711.00\n[note] Rejected by Anna" in agent.call("read_file", "f.pdf").text
    )


def test_a_word_file_comes_with_its_headers_footers_and_comments(world, agent):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Draft 2\t2024"
    document.sections[0].footer.paragraphs[0].text = "Smith & Sons"
    document.add_comment(document.add_paragraph("Fee 70").runs, "Too low", author="Ana")
    world.file("f.docx", samples.saved(document))
    lines = set(agent.call("read_file", "f.docx").text.splitlines())
    assert {"Fee 70", "[header] Draft 2 2024", "[footer] Smith & Sons", "[comment by Ana] Too low"} <= lines


def test_formulas_that_look_empty_are_counted(world, agent):
    world.file("book.xlsx", samples.workbook())
    assert "2 formulas without a saved result" in agent.call("read_file", "book.xlsx").text


@pytest.mark.parametrize(("pages", "said"), [(3, "; 3 pages"), (5, "; 5 pages; only the first 3 are shown")])
def test_a_tiff_is_shown_page_by_page(world, agent, pages, said):
    others = [Image.new("RGB", (60, 40 + n)) for n in range(1, pages)]
    world.file("fax.tiff", samples.picture("TIFF", save_all=True, append_images=others))
    result = agent.call("read_file", "fax.tiff")
    assert result.text.endswith(said)
    assert [Image.open(io.BytesIO(image.content)).height for image in result.images] == [40, 41, 42]


@given(st.lists(st.text("a\n", max_size=6)), st.integers(1, 5), st.integers(1, 9), st.integers(1, 9))
def test_a_page_is_the_same_however_the_text_comes_in_chunks(chunks, line, column, chars):
    rest = "\n".join("".join(chunks).split("\n")[line - 1 :])
    assert pages._from(chunks, line, column, chars) == rest[column - 1 :][: chars + 1]
