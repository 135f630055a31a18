"""The built-in tools that touch no file."""

import time
from datetime import datetime

from outgrow import limits
from outgrow.errors import Halt
from outgrow.events import Emit, Waiting
from outgrow.library.index import Index
from outgrow.tools.permissions import Permissions
from outgrow.tools.result import ToolFailure


class General:
    def __init__(self, index: Index, permissions: Permissions, emit: Emit) -> None:
        self._index = index
        self._permissions = permissions
        self._emit = emit

    def datetime_now(self) -> str:
        """local date and time"""
        return datetime.now().astimezone().strftime("%A %Y-%m-%d %H:%M:%S %Z (UTC%z)")

    def wait(self, seconds: float) -> str:
        """pause"""
        most = min(limits.WAIT_TIME, self._permissions.budget.remaining.seconds)
        if not 0 <= seconds <= most:
            raise ToolFailure(f"A wait can be from 0 to {most:.0f} seconds now.", "limit")
        self._emit(Waiting(seconds, "The agent asked to pause."))
        time.sleep(seconds)
        return f"Waited {seconds:g} s."

    def search_tools(self, query: str) -> str:
        """find tools not listed here"""
        return (
            "\n".join(tool.line for tool in self._index.search(query, limits.TOOLS_FOUND))
            or "[no tool matches]"
        )

    def ask_user(self, question: str) -> str:
        """only if you cannot go on"""
        if not self._permissions.user:
            raise Halt(
                "human_handoff",
                f"The agent asks: {question}\nPut the answer in the request, or use the chat.",
            )
        with self._permissions.budget.paused():
            return self._permissions.user.reply(question) or "[no answer]"
