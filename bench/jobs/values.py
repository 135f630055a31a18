"""Names, dates and amounts for the generators. Money is counted in cents, so that totals are exact."""

from datetime import date, timedelta
from decimal import Decimal

PEOPLE = ("Anna Müller", "José Peña", "Chloé Martin", "Tom O'Brien", "Søren Holm", "Priya Nair", "Wei Zhang")
FIRMS = ("Brandt & Söhne", "Café Lumière", "Nordholz AB", "Pixel, Ink Ltd", "Tessaro Srl", "Vandermeer BV")
CITIES = ("Leeds", "Porto", "Ghent", "Turin", "Graz", "Lyon")
GOODS = ("Hinge", "Bracket", "Gasket", "Bearing", "Valve", "Pulley", "Spindle", "Washer")


def money(cents):
    return Decimal(cents).scaleb(-2)


def german(cents):
    """As banks there write it: 1.318,51-"""
    return f"{money(abs(cents)):,}".translate(str.maketrans(",.", ".,")) + "-" * (cents < 0)


def days(random, count, start=date(2025, 1, 1), span=365):
    return sorted(start + timedelta(random.randrange(span)) for _ in range(count))


def untidy(random, text):
    """As several people type the same word."""
    return random.choice([text, text, text, text.upper(), text.lower(), f"{text} ", f" {text}"])
