"""Files as people have them. Each mentions Müller."""

import datetime
import gzip
import io
import json
import random
import sqlite3
import tarfile
import zipfile

from PIL import Image


def saved(document, *arguments, **options):
    document.save(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def bank_export(rows=1200):
    """Two title lines, an odd amount on line 528, a rare status on line 900, and a total."""
    pick = random.Random(0)
    lines = ["Kontoauszug;2024", "", "Datum;Name;Betrag;Status;Konto"]
    for n in range(rows):
        name = pick.choice(["Müller GmbH", "Bäckerei Kranz", "Stadtwerke", "stadtwerke "])
        amount = f"{pick.randint(-900, 900)},{pick.randrange(100):02}"
        lines.append(f"{n % 28 + 1:02}.{n % 12 + 1:02}.2024;{name};{amount};gebucht;{n:06}")
    lines[527] = "03.05.2024;Stadtwerke;1.318,51-;gebucht;900001"
    lines[899] = "04.05.2024;Stadtwerke;12,00;storniert;900002"
    return "\r\n".join([*lines, "Summe;;4.711,00;;", ""]).encode("cp1252")


def workbook():
    import openpyxl

    book = openpyxl.Workbook()
    book.active.title = "Orders"
    for row in (["Orders, first quarter"], [], ["id", "customer", "day", "total"]):
        book.active.append(row)
    for n in range(1, 41):
        total = "1,204.50" if n == 17 else n * 1.25
        book.active.append([n, "Müller" if n % 2 else "Smith", datetime.date(2024, 1, n % 28 + 1), total])
    rates = book.create_sheet("Rates")
    for row in (["code", "rate", "double"], ["007", 1.5, "=B2*2"], ["012", 2.5, "=B3*2"]):
        rates.append(row)
    return saved(book)


def letter():
    import docx

    document = docx.Document()
    document.add_paragraph("Dear Ms Müller,")
    document.add_table(2, 2).cell(1, 1).text = "42"
    return saved(document)


def slides():
    import pptx

    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = "Müller in figures"
    return saved(deck)


def pdf(*pages):
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>>>>>"
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"]
    for n, text in enumerate(pages):
        drawing = "BT /F 11 Tf 14 TL 50 800 Td " + "".join(f"({line}) ' " for line in text.split("\n")) + "ET"
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents {4 + 2 * n} 0 R{font}>>")
        objects.append(f"<</Length {len(drawing)}>>\nstream\n{drawing}\nendstream")
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode("cp1252")


def picture(format="PNG", size=(60, 40), **options):
    return saved(Image.new("RGB", size, "red"), format, **options)


def scan(pages):
    return picture("PDF", save_all=True, append_images=[Image.new("RGB", (60, 40))] * (pages - 1))


def database(path):
    """Closed, and in WAL mode."""
    connection = sqlite3.connect(path)
    connection.executescript("""
        PRAGMA journal_mode=WAL;
        CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT DEFAULT 'Müller');
        CREATE TABLE "order lines" (customer REFERENCES customers(id), total REAL, day TEXT);
        INSERT INTO customers VALUES (1, 'Smith'), (2, NULL);
    """)
    rows = [(1, "12,50" if n == 70 else n / 4, f"2024-01-{n % 28 + 1:02}") for n in range(100)]
    connection.executemany('INSERT INTO "order lines" VALUES (?, ?, ?)', rows)
    connection.commit()
    connection.close()
    return path.read_bytes()


def notebook():
    outputs = [{"data": {"text/plain": ["'Müller'"], "image/png": "iVBOR" * 5000}}]
    return json.dumps({"cells": [{"cell_type": "code", "source": ["name\n"], "outputs": outputs}]}).encode()


def orders():
    records = [{"id": n, "who": {"name": "Müller"}, "total": f"{n}.50", "tags": ["a"]} for n in range(182)]
    records[90] |= {"total": None, "refund": 12.5}
    return records


def zipped(**members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def open_document(text):
    cell = f'<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{each}</table:table-row>" for each in (cell.replace(text, "name"), cell)
    )
    return odf("spreadsheet", f'<table:table table:name="T">{rows}</table:table>')


def odf(kind, body, styles=""):
    names = ("office", "style", "table", "text")
    spaces = " ".join(f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in names)
    content = (
        f"<office:document-content {spaces}><office:automatic-styles>{styles}</office:automatic-styles>"
        f"<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document-content>"
    )
    parts = {"content.xml": content, "META-INF/manifest.xml": "<manifest/>"}
    return zipped(mimetype=f"application/vnd.oasis.opendocument.{kind}", **parts)


def book(body, css=""):
    package = (
        '<package xmlns="http://www.idpf.org/2007/opf"><metadata/><manifest>'
        '<item id="one" href="one.xhtml" media-type="application/xhtml+xml"/></manifest>'
        '<spine><itemref idref="one"/></spine></package>'
    )
    root = '<container><rootfiles><rootfile full-path="book.opf"/></rootfiles></container>'
    page = f'<html xmlns="http://www.w3.org/1999/xhtml"><body><p>{body}</p></body></html>'
    parts = {"META-INF/container.xml": root, "book.opf": package, "one.xhtml": page, "book.css": css}
    return zipped(mimetype="application/epub+zip", **parts)


def tarred(*names):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for name in names:
            archive.addfile(tarfile.TarInfo(name))
    return gzip.compress(file.getvalue())
