"""Running something in the guest for the user, with the relay and the proxy open meanwhile."""

import os
import shlex
from collections.abc import Callable, Iterable, Sequence

from outgrow.questions import Answer
from outgrow.vm import tunnel
from outgrow.vm.gate import Gate
from outgrow.vm.guest import Guest
from outgrow.vm.pump import Pump
from outgrow.vm.ssh import HOME


class GuestShell:
    """On a terminal `ask` decides about a new host. Otherwise it is refused, and `refused` is told."""

    def __init__(
        self,
        guest: Guest,
        allowed: Iterable[str],
        ask: Callable[[str], Answer],
        refused: Callable[[str], None],
    ) -> None:
        self._guest, self._ask, self._refused = guest, ask, refused
        self._pump = Pump() if os.isatty(0) and os.isatty(1) else None
        self._gate = Gate(allowed, self._decide)

    def run(self, command: Sequence[str], folder: str, gemini: tunnel.Gemini) -> int:
        with tunnel.opened(self._gate.may_reach, gemini) as way:
            way.environment |= {
                name: os.environ[name] for name in ("COLORTERM", "NO_COLOR") if name in os.environ
            }
            way.environment |= {"OUTGROW_HOME": HOME, "OUTGROW_NETWORK_GATE": "upstream", "LANG": "C.UTF-8"}
            script = way.exporting(f"cd {HOME} && cd -- {shlex.quote(folder)} && exec {shlex.join(command)}")
            ssh = self._guest.ssh
            if self._pump:
                options = ["-tt", "-oLogLevel=FATAL", *way.options]
                return self._pump.run(
                    lambda own: ssh.start(script, options, stdin=own, stdout=own, stderr=own)
                )
            with ssh.start(script, way.options) as process:
                try:
                    return process.wait()
                finally:
                    process.kill()

    def _decide(self, host: str) -> Answer:
        if not self._pump:
            self._refused(host)
            return "no"

        def question() -> Answer:
            with self._guest.frozen():
                return self._ask(host)

        return self._pump.interrupt(question)
