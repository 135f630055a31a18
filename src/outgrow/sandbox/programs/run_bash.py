import contextlib
import os
import select
import subprocess
import time

tool_timeout = 600  # the command's own timeout ends it sooner

SHOWN_CHARS = 4_000
MOST_OUTPUT = 16 * 1024 * 1024
SLICE = 0.02


def tool_func(command: str, timeout: float = 30) -> str:
    timeout = left = min(timeout, tool_timeout - 5)
    shell = subprocess.Popen(
        ["bash", "-c", command], executable="/bin/bash", stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    assert shell.stdout
    pipe, output, is_open = shell.stdout.fileno(), bytearray(), True
    # The shell's exit ends the wait, not the pipe's: `server &` keeps that open.
    while shell.poll() is None and left > 0 and len(output) <= MOST_OUTPUT:
        began = time.monotonic()
        if not is_open:
            with contextlib.suppress(subprocess.TimeoutExpired):
                shell.wait(SLICE)
        elif select.select([pipe], [], [], SLICE)[0]:
            output += (block := os.read(pipe, 1 << 20))
            is_open = bool(block)
        # A far longer slice was spent stopped, while the user answered a question.
        left -= min(time.monotonic() - began, 10 * SLICE)
    if select.select([pipe], [], [], 0)[0]:
        output += os.read(pipe, 1 << 20)
    if shell.returncode is not None:
        ending = f"exit code {shell.returncode if shell.returncode >= 0 else 128 - shell.returncode}"
    elif left > 0:
        ending = f"stopped at the limit of {MOST_OUTPUT >> 20} MiB of output"
    else:
        ending = f"timed out after {timeout:g} s"
    text = output.decode(errors="replace").rstrip("\n")
    if len(ending) + 1 + len(text) > SHOWN_CHARS:
        half = (SHOWN_CHARS - len(ending) - 40) // 2
        text = f"{text[:half]}\n[… {len(text) - 2 * half:,} characters cut …]\n{text[-half:]}"
    return f"{ending}\n{text}" if text else ending
