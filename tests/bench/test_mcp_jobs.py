"""The MCP jobs can be done through their real servers, and not without reading the descriptions."""

import pytest

from bench.jobs.job import Desk
from outgrow import Agent

kind = pytest.importorskip("bench.jobs.kinds.mcp_servers", reason="needs the bench extra")


def agent_at(desk):
    return Agent(home=desk.home, workspace=desk.workspace, allow=["mcp:helpdesk", "mcp:courier"])


def test_the_tickets_are_found_only_with_every_page_and_each_parameter_right(tmp_path):
    def answer(pages=9, scope="all", severity=4, end="2025-04-01"):
        opened = {"start": "2025-02-01", "end": end}
        where = {"queue": ["billing", "access"], "severity": severity, "opened": opened}
        found, cursor = [], None
        for _ in range(pages):
            page = agent.call("helpdesk__search_tickets", where=where, scope=scope, cursor=cursor).value
            found += page["tickets"]
            if not (cursor := page["next_cursor"]):
                break
        return f"{len(found)}, and {max(found, key=lambda ticket: ticket['minutes_logged'] or 0)['id']}"

    with Desk(tmp_path, kind.critical_tickets.name) as desk:
        (turn,) = kind.critical_tickets.turns(desk)
        with agent_at(desk) as agent:
            assert turn.check.accepts(answer(), "success")
            for slip in ({"pages": 1}, {"scope": "current"}, {"severity": 1}, {"end": "2025-03-31"}):
                assert not turn.check.accepts(answer(**slip), "success")


def test_each_shipment_must_be_booked_once_and_in_grams(tmp_path):
    def is_right(shipments):
        turn.check.file.unlink(missing_ok=True)
        assert all(agent.call("courier__book_shipment", **each).ok for each in shipments)
        return turn.check.accepts("Booked.", "success")

    with Desk(tmp_path, kind.courier_bookings.name) as desk:
        (turn,) = kind.courier_bookings.turns(desk)
        first, *others = turn.check.shipments
        in_kilograms = [each | {"weight": each["weight"] / 1000} for each in first["parcels"]]
        with agent_at(desk) as agent:
            assert is_right([*others, first | {"parcels": first["parcels"][::-1]}])
            assert not is_right(others)
            assert not is_right([first, first, *others])
            assert not is_right([first | {"parcels": in_kilograms}, *others])
