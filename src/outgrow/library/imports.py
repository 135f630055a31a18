"""What a module imports: other tools, and packages that are known by their import alone."""

import ast
from collections.abc import Iterator

_SAME_NAME = """
    pandas numpy scipy matplotlib seaborn polars pyarrow duckdb openpyxl xlrd xlsxwriter pypdf
    pdfplumber pymupdf reportlab requests httpx lxml tabulate sympy networkx statsmodels jinja2 markdown
    chardet pytz
"""
WELL_KNOWN = {name: name for name in _SAME_NAME.split()} | {
    "PIL": "pillow",
    "PyPDF2": "PyPDF2",
    "bs4": "beautifulsoup4",
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "fitz": "pymupdf",
    "pptx": "python-pptx",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}
# pandas imports these only once the function is called.
_FOR_PANDAS = {
    **dict.fromkeys(("read_excel", "to_excel", "ExcelFile", "ExcelWriter"), "openpyxl"),
    **dict.fromkeys(("read_parquet", "to_parquet"), "pyarrow"),
    **dict.fromkeys(("read_html", "read_xml"), "lxml"),
    "to_markdown": "tabulate",
    **dict.fromkeys(("plot", "hist", "boxplot"), "matplotlib"),
}


def tools_used(module: ast.Module) -> tuple[str, ...]:
    found = []
    aliases = (alias for node in ast.walk(module) if isinstance(node, ast.Import) for alias in node.names)
    spellings = {alias.asname or alias.name for alias in aliases if alias.name == "tools"}
    for node in ast.walk(module):
        match node:
            case ast.ImportFrom(module="tools", level=0):
                found += [alias.name for alias in node.names]
            case ast.Attribute(value=ast.Name(id=name)) if name in spellings:
                found.append(node.attr)
    return tuple(dict.fromkeys(found))


def well_known(module: ast.Module) -> dict[str, str]:
    """Each one's name on PyPI, by the name that is imported."""
    names = list(_imported(module))
    if "pandas" in names:
        for node in ast.walk(module):
            match node:
                case ast.Attribute(attr=used) | ast.alias(name=used):
                    names.append(_FOR_PANDAS.get(used, ""))
                case ast.keyword(arg="engine", value=ast.Constant(value=str(engine))):
                    names.append(engine)
                case ast.Constant(value=str(text)) if text.lower().endswith(".xls"):
                    names.append("xlrd")
    return {name: WELL_KNOWN[name] for name in names if name in WELL_KNOWN}


def _imported(module: ast.Module) -> Iterator[str]:
    for node in ast.walk(module):
        match node:
            case ast.Import():
                yield from (alias.name.partition(".")[0] for alias in node.names)
            case ast.ImportFrom(module=str(name), level=0):
                yield name.partition(".")[0]
