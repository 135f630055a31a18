"""fetch_url and ping: programs that run in the sandbox, under the same questions as any tool."""

from msgspec.structs import replace

from outgrow import limits
from outgrow.errors import OutgrowError
from outgrow.library import needs
from outgrow.questions import Question
from outgrow.sandbox import Task
from outgrow.sandbox.programs import program
from outgrow.tools.confinement import Confinement
from outgrow.tools.result import ToolFailure, ToolResult, declined
from outgrow.tools.run import Run


class WebTools:
    def __init__(self, confinement: Confinement) -> None:
        self._confinement = confinement

    def fetch_url(self, run: Run, url: str) -> ToolResult:
        """a web page as text"""
        url = url if "://" in url else f"https://{url}"
        return self._online(run, "fetch_url", url, (url,))

    def ping(self, run: Run, host: str, port: int = 443) -> ToolResult:
        """time a TCP connection"""
        return replace(self._online(run, "ping", host, (host, port)), outcome="up")

    def _online(self, run: Run, name: str, address: str, args: tuple[object, ...]) -> ToolResult:
        def ask(need: str, shown: str = "") -> bool:
            return self._confinement.obtain(run, name, [need], Question("", shown, "text"))

        try:
            need = needs.normalised(f"network:{address}")
        except OutgrowError:
            raise ToolFailure(f"{address!r} does not name a host.", "arguments") from None
        if not ask(need, address):
            raise declined()
        task = Task(source=program(name), args=args, timeout=run.budget.clamp(limits.COMMAND_TIME))
        return self._confinement.run(run, task, [need], ask)
