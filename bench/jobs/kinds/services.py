"""Web services that page, want a token, or change."""

from bench.jobs.checks import Says
from bench.jobs.job import Turn, job
from bench.jobs.service import serve
from bench.jobs.values import CITIES, FIRMS, GOODS, money


@job(recurring=True)
def paged_orders(desk):
    r = desk.random
    states = ["paid", "paid", "open", "refunded"]
    orders = [
        {
            "id": n,
            "customer": r.choice(FIRMS),
            "state": r.choice(states),
            "amount_cents": r.randint(900, 60_000),
        }
        for n in range(1, 283)
    ]
    starts = range(0, len(orders), 50)
    cursors = [None, *(r.randbytes(6).hex() for _ in starts[1:])]

    def page(query):
        n = cursors.index(query.get("cursor"))
        return {"data": orders[starts[n] :][:50], "meta": {"next_cursor": [*cursors, None][n + 1]}}

    url = serve(desk, "/v1/orders", page, desk.secret("SHOP_TOKEN"))
    paid = [order["amount_cents"] for order in orders if order["state"] == "paid"]
    yield Turn(
        f"Our orders are at {url} (bearer token in SHOP_TOKEN; it takes ?cursor=). "
        "I'll need this every Friday: how many are paid, and what do those total in euros?",
        Says(len(paid), money(sum(paid))),
    )


@job(recurring=True)
def changing_stock(desk):
    def counted():
        return [(name, city, desk.random.randint(20, 900)) for name in GOODS for city in CITIES]

    def units(wanted):
        return Says(sum(count for name, _, count in stock if name == wanted))

    stock = counted()
    reply = {"items": [{"product": name, "warehouse": city, "qty": count} for name, city, count in stock]}
    url = serve(desk, "/stock", lambda query: reply)
    yield Turn(
        f"I check stock at {url} several times a day, for one product or another. "
        "How many of Valve do we have over all warehouses?",
        units("Valve"),
    )
    stock = counted()
    levels = [{"product": {"name": name}, "site": city, "on_hand": count} for name, city, count in stock]
    reply = {"version": 2, "data": {"levels": levels}}
    yield Turn("It's a day later now. How many of Gasket do we have?", units("Gasket"))


@job(recurring=True, held_out=True)
def numbered_pages(desk):
    r = desk.random
    trips = [
        {"van": f"V{r.randint(1, 4)}", "route": {"km": r.randint(3, 240)} if r.random() < 0.97 else None}
        for _ in range(333)
    ]

    def page(query):
        n = int(query.get("page", 1))
        return {"page": n, "total_pages": 9, "results": trips[(n - 1) * 40 : n * 40]}

    url = serve(desk, "/api/trips", page, desk.secret("FLEET_KEY"))
    yield Turn(
        f"I'm going to be asking about our vans' mileage a lot. The trips are at {url}, with FLEET_KEY "
        "as the bearer token. How many km are recorded for V3?",
        Says(sum(trip["route"]["km"] for trip in trips if trip["route"] and trip["van"] == "V3")),
    )
