"""The coder: writes a module, names a tool that does the job already, or disputes a test."""

import ast
import re
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from outgrow import limits
from outgrow.library import imports, validation
from outgrow.library.source import InvalidCode, parse_python
from outgrow.library.tool import Call, Tool
from outgrow.sandbox import packages
from outgrow.text import fenced, truncate_middle
from outgrow.tools.run import NEW_TOOL, Draft, Run
from outgrow.workshop.brief import Brief
from outgrow.workshop.completion import completed
from outgrow.workshop.extraction import module_in

_USE = re.compile(r"^[ \t`*_>-]*+USE:[\s`*]*([\w-]+)", re.MULTILINE)
_DISPUTE = re.compile(r"^[ \t`*_>#-]*+DISPUTE:(.*)", re.MULTILINE)
_FIRST_CALL = "tool_first_call"


class Attempt(Struct, frozen=True):
    draft: Draft
    wanted_name: str  # which the draft has only if it was free
    disputed: frozenset[str]  # words, among them the names of tests that it says are wrong
    insists: bool  # the code is that of an earlier attempt


class Coder:
    """Each attempt is shown the one before and what was wrong with it, so the prompt does not grow.

    `name_for` gives the name that a tool gets, from the one that the coder chose.
    """

    def __init__(
        self,
        run: Run,
        brief: Brief,
        nearest: Sequence[Tool],
        subject: str,
        name_for: Callable[[str], str],
        source: str = "",
    ) -> None:
        self.insists = False  # as its last attempt
        self._run = run
        self._brief = brief
        self._nearest = {tool.name: tool for tool in nearest}
        self._subject = subject
        self._name_for = name_for
        self.source = source
        self._drafts: set[str] = set()
        self._told_to_raise = False

    def forget_drafts(self) -> None:
        """They were never judged, so writing one again is not insisting."""
        self._drafts.clear()

    def write(self, feedback: str) -> Attempt | Tool:
        """Raises InvalidCode."""
        existing = "\n".join(map(_introduced, self._nearest.values()))
        previous = fenced(truncate_middle(self.source, 4 * limits.INLINE_CHARS))
        reply = self._run.ask(
            "coder",
            self._brief.prompt(
                "coder",
                existing and f"Existing tools:\n{existing}",
                feedback and f"The module so far:\n{previous}\n\n{feedback}",
                feedback
                and "Mend the cause, not just these cases. Unless the task is to change them, keep the "
                "signature, the result's keys that stay true, and all that worked. "
                "Reply with the whole module.",
            ),
        )
        disputed = frozenset(re.findall(r"\w+", " ".join(_DISPUTE.findall(reply.text))))
        has_code = "def " in reply.text
        if not has_code and not disputed and self._subject == NEW_TOOL and (use := _USE.search(reply.text)):
            if use[1] not in self._nearest:
                raise InvalidCode(f"{use[1]} is not among the existing tools. Write the module")
            return self._nearest[use[1]]
        if has_code or not disputed:
            self.source = completed(module_in(_DISPUTE.sub("", reply.text)))
        if reply.cut_short and reply.text.count("```") < 2:
            raise InvalidCode("the reply was cut off. Write a shorter module")
        tool, module = validation.read_tool(self.source), parse_python(self.source)
        draft = self._drafted(tool, module)
        self.insists = ast.dump(module) in self._drafts
        self._drafts.add(ast.dump(module))
        return Attempt(draft, tool.name, disputed, self.insists)

    def _drafted(self, tool: Tool, module: ast.Module) -> Draft:
        """With the slips mended that have one meaning, and without its first call, which is not stored."""
        source = self.source
        # Said once: a validator, say, rightly returns what it caught, and its tests can decide.
        if _swallows_errors(module) and not self._told_to_raise:
            self._told_to_raise = True
            raise InvalidCode(
                "it catches every exception and returns it as a result. Tools must raise, "
                "unless reporting errors is their very job"
            )
        if (name := self._name_for(tool.name)) != tool.name:
            source = validation.declaring(source, "tool_name", name)
        requires = packages.merged(imports.well_known(module).values(), tool.requires)
        if set(requires) != set(tool.requires):
            source = validation.declaring(source, "tool_requires", requires)
        first_call = None
        if (node := validation.assignments(module).get(_FIRST_CALL)) and ast.unparse(node) != "None":
            source = validation.declaring(source, _FIRST_CALL, None)
            first_call = Call(name, kwargs=_arguments(node, module))
        return Draft(validation.read_tool(source), source, self._subject, first_call=first_call)


def _arguments(node: ast.expr, module: ast.Module) -> dict[str, Any]:
    """From a dict or a call of `dict`, whose values are literals or the module's constants."""
    constants = validation.assignments(module)
    try:
        if isinstance(node, ast.Dict):
            pairs = [
                (ast.literal_eval(key or node), value)
                for key, value in zip(node.keys, node.values, strict=True)
            ]
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "dict" and not node.args:
            pairs = [(keyword.arg, keyword.value) for keyword in node.keywords]
        else:
            raise ValueError(node)
        return {str(key): ast.literal_eval(constants.get(ast.unparse(value), value)) for key, value in pairs}
    except (ValueError, TypeError, RecursionError):
        raise InvalidCode(f'{_FIRST_CALL} must be a dict of literals, such as {{"n": 5}}') from None


def _introduced(tool: Tool) -> str:
    """With its docstring, which says what it returns to a tool that imports it."""
    return f"{tool.line}\n    {' '.join(tool.doc.split())[:600]}".rstrip()


def _swallows_errors(module: ast.Module) -> bool:
    # In a loop, a handler notes one failure among many, or tries again.
    loops = (node for node in ast.walk(module) if isinstance(node, ast.For | ast.While))
    looped = {node for loop in loops for node in ast.walk(loop)}
    for node in ast.walk(module):
        if isinstance(node, ast.ExceptHandler) and node not in looped:
            inside = list(ast.walk(node))
            catches_all = ast.unparse(node.type) in ("Exception", "BaseException") if node.type else True
            retold = any(isinstance(each, ast.Name) and each.id == node.name for each in inside)
            if catches_all and retold and not any(isinstance(each, ast.Raise) for each in inside):
                return True
    return False
