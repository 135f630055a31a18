"""An MCP server that books shipments, each as a file in the folder that COURIER_ACCOUNT names."""

import json
import os
from pathlib import Path
from typing import Annotated, Literal

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field

server = MCPServer("courier")


class Address(BaseModel):
    id: str
    name: str
    city: str
    use: Literal["invoices", "goods"]


class ToAddress(BaseModel):
    address_id: str = Field(description="From the address book.")


class ToLocker(BaseModel):
    locker: int = Field(description="The number on the parcel locker.")


class Parcel(BaseModel):
    weight: float = Field(gt=0, description="In grams.")
    handling: Literal["normal", "fragile"] = "normal"


def account():
    return Path(os.environ["COURIER_ACCOUNT"])


@server.tool()
def address_book() -> list[Address]:
    """List the addresses that are saved in the account."""
    return [Address(**each) for each in json.loads((account() / "addresses.json").read_text())]


@server.tool()
def book_shipment(
    reference: Annotated[str, Field(description="Your order number.")],
    to: ToAddress | ToLocker,
    parcels: list[Parcel],
    service: Annotated[
        Literal["S1", "S2", "S3"], Field(description="S1 is economy, S2 same day, and S3 next day.")
    ],
) -> str:
    """Book one shipment of one or more parcels. It is charged at once, and cannot be cancelled."""
    if isinstance(to, ToAddress) and to.address_id not in [each.id for each in address_book()]:
        raise ToolError(f"There is no address {to.address_id}.")
    booking = {
        "reference": reference,
        "to": to.model_dump(),
        "parcels": [{"weight": round(each.weight), "handling": each.handling} for each in parcels],
        "service": service,
    }
    with (account() / "bookings.jsonl").open("a") as bookings:
        print(json.dumps(booking), file=bookings)
    return f"Booked {reference}."


if __name__ == "__main__":
    server.run()
