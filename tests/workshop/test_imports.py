"""What a module needs, by its imports."""

import ast

import pytest

from outgrow.library import imports


@pytest.mark.parametrize(
    ("code", "package"),
    [
        ("from pandas import read_excel", "openpyxl"),
        ("import pandas\npandas.read_excel('OLD.XLS')", "xlrd"),
        ("import pandas\npandas.ExcelWriter('a.xlsx', engine='xlsxwriter')", "xlsxwriter"),
        ("import pandas\npandas.Series([1]).hist()", "matplotlib"),
    ],
)
def test_what_pandas_imports_late_is_installed_with_it(code, package):
    assert package in imports.well_known(ast.parse(code))


def test_tools_may_be_imported_under_another_name(world):
    world.tool("one", "", "return 1")
    world.tool("two", "", "import tools as t\nreturn t.one() + 1")
    assert world.agent().call("two").text == "2"
