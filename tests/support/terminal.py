"""outgrow in a real pty, seen through a terminal emulator."""

import sys
import time

import pexpect
import pyte


class Terminal:
    def __init__(self, arguments, cwd, env, columns=100, rows=40, program=(sys.executable, "-m", "outgrow")):
        self.raw = b""
        self.screen = pyte.Screen(columns, rows)
        self._stream = pyte.ByteStream(self.screen)
        env = {name: value for name, value in env.items() if name not in ("COLUMNS", "LINES")}
        self.process = pexpect.spawn(
            program[0],
            [*program[1:], *arguments],
            cwd=cwd,
            env=env,
            dimensions=(rows, columns),
        )
        self.process.delaybeforesend = None
        self.screen.write_process_input = self.process.send  # answers "where is the cursor?"

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def see(self, wanted, timeout=30):
        """Wait until the screen holds this text, or this function is true."""
        deadline = time.monotonic() + timeout
        while not (wanted() if callable(wanted) else wanted in self.text):
            assert time.monotonic() < deadline and self._read(), f"{wanted!r} never appeared:\n{self.text}"

    def ready(self, timeout=30):
        self.see(
            lambda: self.text.split("\n")[self.screen.cursor.y :][:1] == ["You:"] and "/help" in self.text,
            timeout,
        )

    def type(self, keys):
        self.process.send(keys)

    def say(self, line):
        self.ready()
        self.type(line + "\r")

    def end(self):
        deadline = time.monotonic() + 30
        while self._read():
            assert time.monotonic() < deadline, f"It never ended:\n{self.text}"
        self.process.close()
        return self.process.exitstatus

    def _read(self):
        try:
            data = self.process.read_nonblocking(65536, 0.05)
        except pexpect.TIMEOUT:
            return True
        except pexpect.EOF:
            return False
        self.raw += data
        self._stream.feed(data)
        return True
