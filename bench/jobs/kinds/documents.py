"""Office documents, and images that must be looked at."""

from datetime import date

from docx import Document
from fpdf import FPDF
from openpyxl import Workbook
from PIL import Image, ImageDraw
from pptx import Presentation

from bench.jobs.checks import Says
from bench.jobs.job import Turn, job
from bench.jobs.values import CITIES, FIRMS, GOODS, days, money, untidy


@job(recurring=True)
def two_sheet_workbook(desk):
    r, book = desk.random, Workbook()
    prices = {f"SKU-{n:03}": r.randint(150, 20_000) for n in range(40)}
    orders = [(day, r.choice(list(prices)), r.randint(1, 30)) for day in days(r, 320, span=31)]
    sheet, price_list = book.active, book.create_sheet("Prices")
    sheet.title = "Orders"
    for row in [["Orders, January 2025"], [], ["Date", "Article", "Quantity"], *orders]:
        sheet.append(row)
    sheet["C250"] = str(sheet["C250"].value)  # a number stored as text
    sheet.append(["Total", None, sum(count for *_, count in orders)])
    for row in [["Article", "Unit price"], *([sku, cents / 100] for sku, cents in prices.items())]:
        price_list.append(row)
    book.save(desk.path("january.xlsx"))
    yield Turn(
        "I get a workbook like january.xlsx every month, orders on one sheet and prices on the other, "
        "and I'll be asking you for the revenue each time. What is it for this one?",
        Says(money(sum(prices[sku] * count for _, sku, count in orders))),
    )


@job(recurring=True)
def pdf_invoice(desk):
    r, pdf = desk.random, FPDF()
    items = [(f"{r.choice(GOODS)} M{n + 3}", r.randint(1, 40), r.randint(8, 900) * 10) for n in range(38)]
    net, number = sum(count * cents for _, count, cents in items), f"NH-{r.randint(10_000, 99_999)}"
    due = net + net // 5 - 25_000
    pdf.add_page()
    pdf.set_font("Helvetica", size=10)
    pdf.multi_cell(
        0, 6, f"Nordholz AB\nINVOICE\nYour order: PO-77120\nInvoice no. {number}\nDate: 14 March 2025\n"
    )
    pdf.ln()
    with pdf.table() as table:
        table.row(["Item", "Qty", "Unit price", "Amount"])
        for name, count, cents in items:
            table.row([name, str(count), str(money(cents)), f"{money(count * cents):,}"])
    sums = {"Subtotal": net, "VAT 20%": net // 5, "Total": net + net // 5, "Less deposit": 25_000}
    for label, cents in (sums | {"Balance due": due}).items():
        pdf.cell(0, 7, f"{label}:  EUR {money(cents):,}", align="R", new_x="LMARGIN", new_y="NEXT")
    pdf.output(desk.path("invoice.pdf"))
    yield Turn(
        "Nordholz sends an invoice like invoice.pdf every week, and from each I need the invoice number, "
        "the VAT and what's left to pay. Start with this one.",
        Says(number, money(net // 5), money(due)),
    )


@job()
def contract_fees(desk):
    r, document = desk.random, Document()
    fees = {city: r.randint(40_000, 300_000) for city in CITIES}
    document.add_heading("Cleaning agreement")
    for clause in range(1, 45):
        document.add_paragraph(
            f"{clause}. The contractor reports on item {clause} within {r.randint(5, 30)} days."
        )
    table = document.add_table(0, 2)
    for row in [("Site", "Monthly fee"), *((city, f"€{money(cents):,}") for city, cents in fees.items())]:
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text
    document.add_paragraph("Amendment 1: the Turin site has closed, and its fee is no longer payable.")
    document.save(desk.path("agreement.docx"))
    total = sum(fees.values()) - fees["Turin"]
    yield Turn(
        "What do we pay per month in total under agreement.docx, as it stands now?", Says(money(total))
    )


@job(held_out=True)
def slide_budgets(desk):
    r, deck = desk.random, Presentation()
    projects = [(firm, r.randint(12_000, 95_000), n % 3 != 1) for n, firm in enumerate(FIRMS)]
    for firm, budget, approved in projects:
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text = f"Project for {firm}"
        status = "approved" if approved else "not approved"
        slide.placeholders[1].text = f"Budget: €{budget:,}\nLast year: €{budget - 3150:,}\nStatus: {status}"
    deck.save(desk.path("review.pptx"))
    total = sum(budget for _, budget, approved in projects if approved)
    yield Turn("Add up the budgets of the approved projects in review.pptx for me.", Says(total))


@job()
def expenses_workbook(desk):
    r, book, travel = desk.random, Workbook(), 0
    book.active.title = "Budget"
    categories = ("Travel", "Meals", "Postage", "Software")
    for row in [["Category", "Amount"], *([name, r.randrange(20_000, 40_000, 500)] for name in categories)]:
        book.active.append(row)
    for month in range(1, 13):
        first, total = date(2025, month, 1), 0
        sheet = book.create_sheet(f"{first:%b}")
        columns = ["Date", "Supplier", "Category", "Amount"]
        if month >= 8:  # the template changed
            sheet.append([f"Expenses, {first:%B %Y}"])
            columns.insert(3, "Receipt no.")
        sheet.append(columns)
        for day in days(r, r.randint(25, 45), first, 28):
            category, cents = r.choice(categories), r.randint(400, 60_000)
            entry = {
                "Date": day,
                "Supplier": r.choice(FIRMS),
                "Category": untidy(r, category),
                "Receipt no.": r.randint(100, 999),
                "Amount": cents / 100 if r.random() < 0.95 else f"€{money(cents)}",
            }
            sheet.append([entry[column] for column in columns])
            total += cents
            travel += cents * (category == "Travel")
        sheet.append(["Total", *[None] * (len(columns) - 2), total / 100])
    book.save(desk.path("expenses.xlsx"))
    yield Turn("What did we spend on travel over the whole year in expenses.xlsx?", Says(money(travel)))


def canvas():
    image = Image.new("RGB", (760, 460), "white")
    return image, ImageDraw.Draw(image)


@job()
def bar_chart(desk):
    image, draw = canvas()
    visits = dict(zip(CITIES, desk.random.sample(range(1100, 3400, 37), len(CITIES)), strict=True))
    draw.text((20, 10), "Visitors by shop", "black", font_size=26)
    for place, (city, count) in enumerate(visits.items()):
        left, top = 40 + 118 * place, 410 - count // 10
        draw.rectangle((left, top, left + 80, 410), "firebrick" if place == 3 else "steelblue")
        draw.text((left + 12, top - 28), str(count), "black", font_size=22)
        draw.text((left + 8, 418), city, "black", font_size=22)
    image.save(desk.path("chart.png"))
    yield Turn(
        "Which shop is the red bar in chart.png, and what's its figure?", Says(CITIES[3], visits[CITIES[3]])
    )


@job(held_out=True)
def receipt_photo(desk):
    image, draw = canvas()
    prices = {name: desk.random.randint(300, 4900) for name in GOODS[:6]}
    draw.text((240, 20), "HOLM HARDWARE", "black", font_size=30)
    for place, (name, cents) in enumerate(prices.items()):
        draw.text((180, 100 + 50 * place), name, "black", font_size=26)
        draw.text((480, 100 + 50 * place), str(money(cents)), "black", font_size=26)
    image.rotate(2, Image.Resampling.BICUBIC, fillcolor="grey").save(desk.path("receipt.png"))
    yield Turn("The total is torn off receipt.png. What did it come to?", Says(money(sum(prices.values()))))
