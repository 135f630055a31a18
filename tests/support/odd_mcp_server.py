"""An MCP server with shapes, names and results that are easy to lose. Each start is noted in $STARTS."""

import base64
import json
import os
import sys
from pathlib import Path

import anyio
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)
ORDER = {
    "$defs": {
        "Size": {"type": "string", "enum": ["S", "M"]},
        "Line": {
            "type": "object",
            "properties": {
                "qty": {"type": "integer"},
                "size": {"$ref": "#/$defs/Size"},
                "parts": {"type": "array", "items": {"$ref": "#/$defs/Line"}},
            },
            "required": ["qty"],
        },
    },
    "properties": {
        "lines": {"type": "array", "items": {"$ref": "#/$defs/Line"}},
        "speed": {"oneOf": [{"const": "slow"}, {"const": "fast"}], "description": "Fast costs more"},
        "$top": {"type": ["integer", "null"]},
    },
    "required": ["lines"],
}
NAMES = ["get-item", "get_item", "get.item", "x" * 70 + "a", "x" * 70 + "b"]
OTHERS = ["everything", "totals", "picky", "where", "slow"]


def encoded(content):
    return base64.b64encode(content).decode()


EVERYTHING = [
    types.TextContent(text="plain"),
    types.EmbeddedResource(resource=types.TextResourceContents(uri="note://1", text="embedded")),
    types.ResourceLink(uri="https://shop.test/report", name="report", description="last year's"),
    types.ImageContent(data=encoded(PNG), mime_type="image/png"),
    types.EmbeddedResource(
        resource=types.BlobResourceContents(
            uri="note://2", blob=encoded(b"%PDF\xff\0"), mime_type="application/pdf"
        )
    ),
]


async def list_tools(context, params):
    plain = [types.Tool(name=name, input_schema={"type": "object"}) for name in NAMES + OTHERS]
    order = types.Tool(name="order", description="Place an order", input_schema={"type": "object", **ORDER})
    counted = {"type": "object", "properties": {"count": {"type": "integer"}}}
    sloppy = types.Tool(name="sloppy", input_schema={"type": "object"}, output_schema=counted)
    return types.ListToolsResult(tools=[order, sloppy, *plain])


async def call_tool(context, params):
    if params.name == "picky":
        raise MCPError(types.INVALID_PARAMS, "Invalid arguments", {"day": "is past"})
    if params.name == "everything":
        return types.CallToolResult(content=EVERYTHING)
    if params.name == "totals":
        said = [types.TextContent(text=text) for text in ('{"sum": 3, "of": 2}', "Two were late")]
        return types.CallToolResult(content=said, structured_content={"sum": 3, "of": 2})
    if params.name == "sloppy":
        return types.CallToolResult(content=[], structured_content={"count": "many"})
    if params.name == "slow":
        await anyio.sleep_forever()
    where = [str(Path.cwd()), sys.argv[1:], os.environ.get("GIVEN")]
    answer = {"order": params.arguments, "where": where}.get(params.name, params.name)
    return types.CallToolResult(content=[types.TextContent(text=json.dumps(answer))])


async def main():
    with Path(os.environ["STARTS"]).open("a") as starts:
        print("started", file=starts)
    server = Server("odd", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(main)
