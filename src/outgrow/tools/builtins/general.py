"""The built-in tools that touch no file."""

import time
from collections.abc import Callable
from datetime import datetime

from outgrow import limits
from outgrow.errors import Halt
from outgrow.events import Waiting
from outgrow.library.tool import Tool
from outgrow.tools.result import ToolFailure, ToolResult
from outgrow.tools.run import Run


class General:
    def __init__(self, search: Callable[[str, int], list[Tool]]) -> None:
        self._search = search

    def datetime_now(self, run: Run) -> str:
        """local date and time"""
        return datetime.now().astimezone().strftime("%A %Y-%m-%d %H:%M:%S %Z (UTC%z)")

    def wait(self, run: Run, seconds: float) -> str:
        """pause"""
        most = min(limits.WAIT_TIME, run.budget.remaining.seconds)
        if not 0 <= seconds <= most:
            raise ToolFailure(f"A wait can be from 0 to {most:.0f} seconds now.", "limit")
        run.emit(Waiting(seconds, "The agent asked to pause."))
        time.sleep(seconds)
        return f"Waited {seconds:g} s."

    def search_tools(self, run: Run, query: str) -> ToolResult:
        """find tools not listed here"""
        found = tuple(self._search(query, limits.TOOLS_FOUND))
        return ToolResult("\n".join(tool.line for tool in found) or "[no tool matches]", tools=found)

    def give_up(self, run: Run, reason: str) -> str:
        """if the job cannot be done"""
        raise Halt("error", f"The agent gave up: {reason}", reason)

    def ask_user(self, run: Run, question: str) -> str:
        """only if you cannot go on"""
        if not run.user:
            raise Halt(
                "human_handoff",
                f"The agent asks: {question}\nPut the answer in the request, or use the chat.",
            )
        with run.budget.paused():
            return run.user.reply(question) or "[no answer]"
