import pytest

from outgrow.library.dependencies import used_by
from outgrow.library.foreign_schemas import spelled
from outgrow.library.source import InvalidCode
from outgrow.library.tool import Tool


def test_a_date_is_listed_with_its_form():
    schema = {"properties": {"start": {"type": "string", "format": "date"}}, "required": ["start"]}
    assert spelled(schema, 2) == '{"start": str (YYYY-MM-DD)}'
    assert spelled({"type": "string", "format": "uri"}, 2) == "str"


def test_importing_a_servers_tool_says_how_it_is_called():
    with pytest.raises(InvalidCode, match="only be called directly"):
        used_by(["run_python"], ["desk__find"], lambda name: Tool(name, "", "", server="desk"))
