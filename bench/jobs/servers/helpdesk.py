"""An MCP server that searches the tickets.json in its folder, a page at a time."""

import json
import os
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field

PAGE = 8
Queue = Literal["billing", "hardware", "access", "shipping"]
server = MCPServer("helpdesk")


class Period(BaseModel):
    start: date
    end: date = Field(description="Exclusive: the first day that is left out.")


class Filter(BaseModel):
    queue: Queue | list[Queue] | None = None
    severity: Literal[1, 2, 3, 4] | None = Field(None, description="1 low, 2 normal, 3 high, 4 critical.")
    opened: Period | None = None


class Ticket(BaseModel):
    id: str
    customer: str
    queue: Queue
    opened: date
    minutes_logged: int | None


class Page(BaseModel):
    tickets: list[Ticket]
    next_cursor: str | None


@server.tool()
def search_tickets(
    where: Filter,
    scope: Annotated[
        Literal["current", "all"], Field(description="Solved tickets are found only with 'all'.")
    ] = "current",
    cursor: Annotated[str | None, Field(description="The next_cursor of the page before.")] = None,
) -> Page:
    """Search the support tickets, oldest first."""
    stored = json.loads(Path("tickets.json").read_text())
    if os.environ.get("HELPDESK_TOKEN") != stored["token"]:
        raise ToolError("HELPDESK_TOKEN is not valid.")
    queues = [where.queue] if isinstance(where.queue, str) else where.queue
    found = [
        ticket
        for ticket in stored["tickets"]
        if (scope == "all" or not ticket["solved"])
        and (not queues or ticket["queue"] in queues)
        and where.severity in (None, ticket["severity"])
        and (not where.opened or str(where.opened.start) <= ticket["opened"] < str(where.opened.end))
    ]
    cursors = [ticket["id"].encode().hex() for ticket in found]
    if cursor and cursor not in cursors:
        raise ToolError("That cursor is not of this search.")
    start = cursors.index(cursor) if cursor else 0
    return Page(tickets=found[start : start + PAGE], next_cursor=next(iter(cursors[start + PAGE :]), None))


if __name__ == "__main__":
    server.run()
