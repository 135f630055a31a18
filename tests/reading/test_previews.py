import csv
import gzip
import io
import json
import random
import re
import shutil
import sqlite3
import uuid
from itertools import accumulate

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from outgrow import limits
from outgrow.sandbox.inside.reading import previews
from outgrow.sandbox.inside.reading.sources import Source
from outgrow.sandbox.inside.reading.totals import totals
from tests.reading import samples


def lacking(result, *parts):
    return [part for part in parts if part not in result.text] and result.text


def previewed(name, content, rows=False, scan=limits.SCANNED_SIZE):
    """Without the sandbox, for the tests that try hundreds of files."""
    source = Source(io.BytesIO(content), name, scan)
    return previews.preview(source, name, rows, chars=limits.PREVIEW_CHARS, side=100, pictures=1)[0]


def test_a_table_is_described_well_enough_to_parse_and_without_its_contents(preview):
    result = preview("bank.csv", samples.bank_export())
    layout = ("separator ';'", "cp1252", "CRLF", "skiprows=2", "1,200 rows", "footer")
    assert not lacking(result, *layout, "9.999,99- ×1", "day first", "leading zeros", "3 distinct if case")
    assert not re.search("Müller|gebucht|storniert|318|Summe|Kontoauszug", result.text)
    assert len(result.text) < 500


def test_the_rows_that_are_unlike_the_rest_are_shown_with_their_numbers(preview):
    result = preview("bank.csv", samples.bank_export(), rows=True)
    odd = ("line 528: 03.05.2024;Stadtwerke;1.318,51-", "line 900: 04.05.2024", "line 1204: Summe;;4.711,00")
    assert not lacking(result, *odd, "'storniert' ×1", "Kontoauszug;2024\n\nDatum;Name")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a,b\n" + "x,1\n" * 3, "2 duplicate rows"),
        ("a,b\nx,1\ny,2,3\nz,4\nw,5\n", "1 row without 2 fields, as line 3"),
        ("a,b\nx,1\n\ny,\nz,4\n", "empty ×1"),
        ("a,b\nx,1\na,b\ny,2\nz,3\n", "3 rows; also in the file, the header again: line 3"),
        ("a,b\nx,1\n  \ny,2\n", "; 2 rows"),
        ("a,b\nx\0,1\ny,2\n", "; 2 rows"),
        ("time,mass\ns,kg\n1,2.5\n2,3.5\n4,1.5\n", "the first, line 2, is unlike those below"),
        ("x,1.5\ny,2.5\nz,3.5\n", "no header"),
        ("land,2021,2022\nx,1500,1600\ny,1700,1200\n", "2021: 9999"),
        (",a,b\n0,x,1\n1,y,2\n", "(column 1): 9"),
        ("item,cost\nx,1\ny,2\nz,4\nTotal,7\n", "footer by its looks: line 5"),
        ("day\n01/02/2024\n03/04/2024\n", "cannot be told"),
        ("day\n01/22/2024\n03/04/2024\n", "month first"),
        ("land,n\nNA,1\nDE,2\n", "1 filled that pandas would read as NaN"),
        ("a ,b\nx,1\n", "'a ': "),
        ("\ufeffa\tb\rx\t1\r", "utf-8-sig"),
    ],
)
def test_what_would_mislead_a_script_is_said(text, said):
    assert said in previewed("t.csv", text.encode())


def test_subtotals_and_repeated_headers_are_not_counted_as_data():
    rows = []
    for depot, weights in {"Ghent": (12.5, 3, 80), "Porto": (7.25,), "Brno": (41, 2.5, 9, 11)}.items():
        rows += [
            "Parcel,Depot,kg",
            *(f"P{kg},{depot},{kg}" for kg in weights),
            f"Sum,{depot},{sum(weights)}",
            "",
        ]
    content = "\n".join([*rows, "All,,166.25"]).encode()
    text = previewed("t.csv", content)
    assert "; 8 rows; 2 empty rows between them, not counted;" in text and "Depot: text; 3 distinct" in text
    assert "the header again: line 7, 11" in text and "4 subtotals: line 5, 9, 16, 18 (a,a,99.9)" in text
    assert "duplicate" not in text and "Ghent" not in text


SPELLINGS = [
    lambda cents: str(cents / 100),
    lambda cents: f"{cents / 100:,.2f} $",
    lambda cents: f"{abs(cents) / 100:,.2f}".translate(str.maketrans(",.", ".,")) + "-" * (cents < 0),
    lambda cents: f"(€{-cents / 100:,.2f})" if cents < 0 else cents / 100,
]


@given(st.randoms(), st.lists(st.integers(3, 9), min_size=1, max_size=6), st.sampled_from(SPELLINGS))
def test_sums_are_found_however_amounts_are_written(seeds, sizes, spelled):
    chance = random.Random(seeds.random())
    groups = [[chance.randint(-900_000, 9_000_000) for _ in range(size)] for size in sizes]
    rows = [["x", spelled(cents)] for group in groups for cents in (*group, sum(group))]
    assert totals(rows) == [end - 1 for end in accumulate(size + 1 for size in sizes)]
    assert totals([["x", spelled(cents)] for group in groups for cents in group]) == []


def test_sums_are_found_among_units_notes_and_cells_that_are_no_numbers():
    column = ["kg", 5.5, "n/a", 2.25, 7.75, 1.5, 4, 8.75, 14.25, 2025]
    assert totals([[cell] for cell in column]) == [4, 8]


def test_counts_and_flags_that_add_up_by_chance_are_not_sums():
    chance = random.Random(1)
    columns = [range(1, 30), [5] * 30, [1, 2, 3, 6, 4, 9, 2, 2, 7, 1], [2**n for n in range(20)]]
    columns += [[chance.randint(low, 3) for _ in range(20)] for low in (-3, 0, 1) for _ in range(300)]
    assert [column for column in columns if totals([[value] for value in column])] == []


def test_the_start_of_a_table_is_shown_with_its_empty_rows():
    content = "Report\n\nname,n\n" + "".join(f"x{n},{n}\n" for n in range(900))
    assert "It starts:\nReport\n\nname,n\nx0,0" in previewed("t.csv", content.encode(), rows=True)


cells = st.text(st.characters(codec="utf-8", min_codepoint=32) | st.sampled_from(',;|"\t\r\n')).map(
    "x{}".format
)


@given(st.lists(cells, min_size=3, max_size=20), st.sampled_from(",;\t|"), st.integers(0, 3), st.booleans())
def test_the_header_and_the_count_are_right_whatever_the_cells_hold(names, mark, titles, quoted):
    rows = [["Title"]] * titles + [["id", "name", "cost"], *([n, name, 2.5] for n, name in enumerate(names))]
    csv.writer(file := io.StringIO(), delimiter=mark, quoting=int(quoted)).writerows(rows)
    text = previewed("t.csv", file.getvalue().encode())
    assert f"; {len(names)} rows" in text and "\ncost: 9.9" in text
    assert (f"skiprows={titles}" in text) == bool(titles)


@given(st.text('a1,;"\n\r {}[]:<>-.é'), st.sampled_from(["t.csv", "t.json", "t.xml", "t.txt"]), st.booleans())
def test_any_text_has_a_preview(text, name, rows):
    assert previewed(name, text.encode(), rows).startswith(name)
    assert previewed(name, text.encode() * 50, rows, scan=128).startswith(name)


@pytest.mark.parametrize("count", [300, 3000])
def test_random_ids_are_not_taken_for_many_formats(count):
    ids = "\n".join(str(uuid.uuid5(uuid.NAMESPACE_URL, str(n))) for n in range(count))
    assert previewed("t.csv", f"id\n{ids}".encode()).endswith("id: text; each 36 long; all distinct")


def test_random_ids_are_not_given_a_pattern_that_only_two_have():
    rows = (f"P{number * 2654435761 % 2**28:07x},A{number}\n" for number in range(1, 200))
    parcel, order = previewed("a.csv", f"Parcel,Order\n{''.join(rows)}".encode()).splitlines()[1:3]
    assert "other mixes of letters and digits" in parcel and order.startswith("Order: A9…A999;")


def test_every_column_of_a_wide_table_is_named():
    names = [f"measure_{n}" for n in range(120)]
    text = previewed("t.csv", (",".join(names) + "\n" + ("1.25," * 119 + "2\n") * 30).encode())
    assert len(text) <= limits.PREVIEW_CHARS
    assert set(names) <= set(re.findall(r"\w+", text))


def test_each_sheet_is_described_by_what_its_cells_hold(preview):
    result = preview("book.xlsx", samples.workbook())
    held = ("day: date", "text '9,999.99' ×1", "code: text '999'", "2 formulas without a saved result")
    assert not lacking(result, "'Orders'; 40 rows; the header is row 3", "'Rates'; 2 rows", *held)
    assert "row 20: 17,Müller" in preview("book.xlsx", rows=True).text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("o.json", json.dumps({"orders": samples.orders()}, indent=1).encode()),
        ("o.jsonl.gz", gzip.compress("\n".join(map(json.dumps, samples.orders())).encode())),
    ],
    ids=["json", "lines"],
)
def test_records_are_described_field_by_field(preview, name, content):
    assert not lacking(
        preview(name, content), "182", ".who.name: text", "null ×1", ".refund: float; absent ×181"
    )
    assert '"refund": 12.5' in preview(name, rows=True).text


def test_xml_is_described_with_its_namespace(preview):
    result = preview("o.xml", '<all xmlns="urn:shop">' + '<o id="7"><sum>1,50</sum></o>' * 9 + "</all>")
    assert not lacking(result, "xmlns=urn:shop", "all/o/@id ×9", "all/o/sum ×9: 9,99")


def test_a_closed_wal_database_is_previewed(world, preview):
    samples.database(world.workspace / "shop.db")
    result = preview("shop.db")
    assert not lacking(result, "Table order lines; 100 rows", "-> customers.id", "float | text '99,99' ×1")


def test_rows_that_are_still_in_the_log_are_counted(world, preview):
    samples.database(path := world.workspace / "shop.db")
    with (writer := sqlite3.connect(path)):
        writer.execute("INSERT INTO customers VALUES (3, 'New')")
    for suffix in ("", "-wal"):
        shutil.copy(f"{path}{suffix}", world.workspace / f"copy.db{suffix}")
    assert all("customers; 3 rows" in preview(name).text for name in ("shop.db", "copy.db"))
    writer.close()


@pytest.mark.parametrize("length", [3000, 60_000])
def test_a_log_is_described_by_the_shapes_of_its_lines(preview, length):
    lines = [f"2024-01-01 10:{n % 60:02}:00 INFO job {n} done" for n in range(length)]
    lines[1499] = "Segmentation fault"
    assert not lacking(preview("app.log", "\n".join(lines)), f"{length:,} lines", "9999-99-99 99:99:99")
    assert "line 1500: Segmentation fault" in preview("app.log", rows=True).text


def test_lines_that_only_start_alike_are_not_said_to_be_alike():
    lines = [f"10:{n % 60:02} sshd: bad password from 10.0.0.{n % 99}" for n in range(1000)]
    lines[::20] = ["10:00 sshd: repeated 3 times: [bad password from 10.0.0.1]"] * 50
    text = previewed("auth.log", "\n".join(lines).encode())
    assert (
        "95% of lines are like 99:99 a: a 99.9.9.9\n" in text
        and "5% of lines are like 99:99 a: a 9 a: [" in text
    )


def test_rotated_and_packed_files_keep_their_kind(world, preview):
    for name in ("a.log", "a.log.1", "a.log.2.gz", "a.log.3.gz", "t.csv.gz", "v1.2.txt", ".hidden.1"):
        world.file(f"logs/{name}", "")
    assert not lacking(preview("logs"), ".log.N.gz: 2", ".log.N: 1", ".log: 1", ".csv.gz: 1", ".txt: 1")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_large_table_is_sampled_to_its_end_and_says_so(encoding):
    rows = (f"{n},{'1.50' if n < 90_000 else '1.50 EUR'}\n" for n in range(100_000, 0, -1))
    text = previewed("t.csv", ("id,cost\n" + "".join(rows) + "Total,\n").encode(encoding), scan=100_000)
    assert all(part in text for part in ("9.99 | 9.99 A ×", "footer", "samples from all over it"))
    assert 90_000 < int(re.search(r"about ([\d,]+) rows", text)[1].replace(",", "")) < 110_000


def test_large_json_is_sampled_too():
    text = previewed("o.json", json.dumps({"orders": samples.orders() * 200}).encode(), scan=100_000)
    assert all(part in text for part in ("orders", ".who.name: text", "samples from all over it"))


def test_a_long_pdf_is_sampled_to_its_last_page(preview):
    result = preview("long.pdf", samples.pdf(*(f"Clause {n}" for n in range(500))), rows=True)
    assert not lacking(result, "500 pages; 8 sampled", "Clause 499")


def test_a_small_text_is_shown_whole(preview):
    assert preview("notes.md", "# Notes\n\nBuy tea.\n", rows=True).text.endswith("\n# Notes\n\nBuy tea.")


@pytest.mark.parametrize("content", [samples.picture(), samples.scan(1)], ids=["image", "scan"])
def test_a_picture_is_contents(preview, content):
    assert (len(preview("f", content).images), len(preview("f", rows=True).images)) == (0, 1)


def test_folders_and_archives_get_counts_by_kind(world, preview):
    names = [f"in/IMG_{n:04}.jpg" for n in range(30)] + ["in/notes.txt"]
    for name in (*names, "in/.env"):
        world.file(name, "")
    for result in (preview("in"), preview("in.tgz", samples.tarred(*names))):
        assert not lacking(result, ".jpg: 30, named like A_9999 ×30", ".txt: 1")
    assert "31 names" in preview("in").text


@pytest.mark.parametrize(
    "text",
    [
        "Alice,Paris\nBob,Rome\nCarol,Oslo\n",
        "Alice,alice@a.org,hunter2\nBob,bob@b.org,x9!y\nCarol,c@c.org,letmein\n",
        "Alice,-5\nBob,7\nCarol,12\nDan,3\n",
        "Alice,Paris,\nBob,Rome,4\nCarol,Oslo,5\n",
        "Alice\n",
    ],
)
def test_a_first_row_that_may_be_data_is_not_given_away_as_names(preview, text):
    assert "Alice" not in preview("t.csv", text).text
    assert "Alice" in preview("t.csv", rows=True).text


@pytest.mark.parametrize(
    "text",
    [
        "name,city\nAlice,Paris\nBob,Rome\n",
        "Name,Email\nAlice,alice@a.org\nBob,bob@b.org\n",
        "Name,State\nAlice,Open\nBob,Open\nCarol,Shut\nDan,Shut\n",
    ],
)
def test_a_header_that_stands_out_from_words_is_named(preview, text):
    assert f"\n{text[:4]}: text" in preview("t.csv", text).text


def test_a_column_of_mixed_formats_or_spellings_is_described_however_many_sheets_share_the_room():
    book = openpyxl.Workbook()
    for month in range(12):
        sheet = book.create_sheet(f"Month {month}")
        sheet.append(["Day", "Supplier", "Category", "Receipt", "Amount"])
        for day in range(1, 20):
            category = "travel " if day == 4 else "Travel"
            sheet.append([day, f"Shop {day % 5}", category, day * 7, "€4.50" if day == 9 else day + 0.5])
    book.save(file := io.BytesIO())
    text = previewed("year.xlsx", file.getvalue())
    assert text.count("Amount: float | text '€9.99' ×1") == text.count("only 1 distinct if case") == 12


@pytest.mark.parametrize(
    "above",
    [
        "Holder;Maria;Berlin\nAccount;4711;Giro\n\n",
        "# by Maria;Acme;Berlin\n",
        "Maria;4711;Giro\n\n",
        "Holder;Maria;Rome\nAccount;4711;Giro\nBalance;1.50;EUR\n\n",
    ],
)
def test_lines_above_the_header_that_are_as_wide_as_it_are_not_taken_for_it(preview, above):
    rows = "".join(f"2024-03-{n:02};Bob;{n * 7}.50\n" for n in range(1, 29))
    text = preview("bank.csv", f"{above}date;name;amount\n{rows}").text
    assert f"28 rows; the header is line {above.count(chr(10)) + 1}" in text and "Maria" not in text


def test_a_single_column_keeps_its_decimal_commas(preview):
    text = preview("one.csv", "Betrag\r\n" + "".join(f"{n * 7},{n + 10}\r\n" for n in range(60))).text
    assert "separator ';'" in text and "Betrag: 9,99" in text


@pytest.mark.parametrize(
    "top",
    ["item,q1\nRent,1\nFood,2\n\nTravel,n/a\n", "item,q1\n\nname,EUR\n", "item,q1\n\nRent,1\n\nAnn,n/a\n\n"],
)
def test_a_row_of_words_after_an_empty_one_does_not_replace_the_header(preview, top):
    assert "\nitem: " in preview("a.csv", top + "".join(f"Bus,{n}\n" for n in range(30))).text


@pytest.mark.parametrize(("name", "explained"), [("data/sales.csv", True), ("data/", False)])
def test_shapes_are_explained_only_where_some_are_shown(world, name, explained):
    world.file("data/sales.csv", "region,total\nNorth,12\nSouth,30\n")
    world.run("Read.", request=f"Sum up {name} for me")
    sent = world.asked()[0].last
    assert "[data" in sent
    assert ("9 is a digit" in sent) == explained


def test_a_footer_is_shown_with_the_separator_of_its_file(world):
    rows = "".join(f"{day:02}.03.2025;Nordholz;{day},50\n" for day in range(1, 29))
    world.file("konto.csv", f"Tag;Konto;Betrag\n{rows}Saldo;;420,00\n")
    world.run("Read.", request="Sum up konto.csv for me")
    assert "line 30 (a;;999,99)" in world.asked()[0].last
