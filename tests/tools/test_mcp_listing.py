from outgrow.tools.mcp_listing import Offered, tools_of


def test_what_a_server_says_of_nested_fields_is_listed_once_and_outermost_first():
    parcel = {"$ref": "#/$defs/Parcel"}
    fields = {"weight": {"description": "In grams"}, "inside": {"type": "array", "items": parcel}}
    schema = {
        "$defs": {"Parcel": {"type": "object", "properties": fields}},
        "properties": {
            "parcels": {"type": "array", "items": parcel},
            "spare": {"anyOf": [parcel, {"type": "null"}]},
            "service": {"oneOf": [{"const": "S1", "description": "Slow"}, {"const": "S2"}]},
            "reference": {"type": "string", "description": "Yours"},
        },
    }
    (tool,) = tools_of("courier", [Offered("book", "Book it", schema)], ())
    assert tool.line.endswith('Book it (reference: Yours; service="S1": Slow; parcels.weight: In grams)')
