"""A schema from elsewhere, however odd, gives a tool that can be listed and called."""

from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from outgrow.library.tool import BadArguments
from outgrow.tools.mcp_listing import Offered, tools_of

WORDS = "type properties items anyOf oneOf allOf enum const required $ref additionalProperties keys python a"
LEAVES = st.sampled_from(
    ["object", "array", "string", "null", "#", "#/properties/a", "a", 1, True, False, None]
)
JSON = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS.split()), inner)
)


@given(JSON, JSON)
def test_any_schema_is_listed_and_checks_any_value(schema, value):
    (tool,) = tools_of("s", [Offered("t", "", {"properties": {"a": schema}})], ())
    assert tool.signature.startswith("s__t(a")
    with suppress(BadArguments):
        assert len(tool.bind([value], {})[0]) == 1


def test_references_that_multiply_stay_small():
    levels = {
        str(n): {"type": "object", "properties": {name: {"$ref": f"#/$defs/{n + 1}"} for name in "abcd"}}
        for n in range(30)
    }
    (tool,) = tools_of("s", [Offered("t", "", {"$defs": levels, "$ref": "#/$defs/0"})], ())
    assert len(tool.signature) <= 400 and len(str(tool.json_schema)) < 100_000


def test_of_several_kinds_of_record_the_one_that_fits_unchanged_is_taken():
    kinds = [{"type": "object", "properties": {"id": {"type": kind}}} for kind in ("string", "integer")]
    (tool,) = tools_of("s", [Offered("t", "", {"properties": {"a": {"oneOf": kinds}}})], ())
    assert tool.bind([{"id": 3}], {}) == (({"id": 3},), {})


def test_the_parameters_of_each_alternative_are_listed_and_accepted():
    ways = [{"properties": {"by": {"const": name}, name: {"type": "string"}}} for name in ("id", "mail")]
    (tool,) = tools_of("s", [Offered("find", "", {"type": "object", "oneOf": ways})], ())
    assert set(tool.json_schema["properties"]) == {"by", "id", "mail"}
    assert all(tool.bind((), {"by": name, name: "7"})[1]["by"] == name for name in ("id", "mail"))
