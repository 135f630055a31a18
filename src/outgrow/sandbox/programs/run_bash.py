import os
import signal


def tool_func(command: str) -> int:
    """The exit code. The shell's exit ends the wait, not its output's: `server &` keeps that open."""
    ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
    shell = os.posix_spawn("/bin/bash", ["bash", "-c", command], os.environ, setsigdef=ignored_by_python)
    code = os.waitstatus_to_exitcode(os.waitpid(shell, 0)[1])
    return code if code >= 0 else 128 - code
