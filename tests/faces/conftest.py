import pytest

from tests.support.terminal import Terminal


@pytest.fixture
def open_chat(world):
    terminals = []

    def open_chat(*arguments, env=None, **size):
        terminals.append(
            Terminal(arguments, world.workspace, world.env | {"TERM": "xterm"} | (env or {}), **size)
        )
        return terminals[-1]

    yield open_chat
    for terminal in terminals:
        terminal.process.close(force=True)
        assert b"Traceback" not in terminal.raw
