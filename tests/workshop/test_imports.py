"""What a module needs, by its imports, and how an export takes its arguments."""

import ast
import subprocess
import sys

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


def test_an_export_reads_its_arguments_as_outgrow_does(world):
    parameters = "code: Optional[str], day: datetime.date | None, flag: bool, names: list[str]"
    path = world.tool("show", parameters, "return repr([code, day, flag, names])")
    path.write_text(f"import datetime\nfrom typing import Optional\n{path.read_text()}")
    arguments = ["code=123", "day=2024-01-02", "flag=False", 'names=["a"]']
    world.cli("tools", "export", "show", "out")
    alone = subprocess.check_output(
        [sys.executable, world.workspace / "out/show/scripts/run.py", *arguments], text=True
    )
    assert alone == world.cli("tools", "call", "show", *arguments).stdout
