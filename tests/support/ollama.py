"""A real Ollama serving a real, tiny model: enough to prove the adapters, not to do good work."""

import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

MODEL = "smol"
WEIGHTS = "HuggingFaceTB/SmolLM2-135M-Instruct"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "outgrow-tests"
# top_k makes it repeatable, since /v1 overrides the temperature.
# One thread: on a busy machine two are several times slower.
MODELFILE = '''FROM ./weights
TEMPLATE """{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER top_k 1
PARAMETER num_thread 1
'''


@contextmanager
def real_ollama():
    """Yields the environment that points at it, and the model's name. The first use downloads 350 MB."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # one server at a time on this store of models
        program, port = _program(), _free_port()
        url = f"http://127.0.0.1:{port}"
        env = os.environ | {
            "HOME": str(CACHE),  # where it keeps its identity
            "OLLAMA_HOST": url,
            "OLLAMA_MODELS": str(CACHE / "models"),
            "OLLAMA_NO_CLOUD": "1",
        }
        with (CACHE / "ollama.log").open("w") as log:
            server = subprocess.Popen([program, "serve"], env=env, stdout=log, stderr=log, process_group=0)
        try:
            _await(server, port)
            _create_model(program, env)
            yield {"OLLAMA_HOST": url, "OPENAI_BASE_URL": f"{url}/v1"}, MODEL
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)  # the group holds the model's runner too
            server.wait()


def _program():
    cached = CACHE / "ollama" / "bin" / "ollama"
    if found := shutil.which("ollama") or shutil.which(cached):
        return found
    if not shutil.which("micromamba"):
        raise RuntimeError("These tests need `ollama` (https://ollama.com/download) or `micromamba` on PATH.")
    _run("micromamba", "create", "-y", "-p", CACHE / "ollama", "-c", "conda-forge", "ollama=*=cpu*")
    return cached


def _create_model(program, env):
    made = CACHE / "models" / "made-from"
    if made.exists() and made.read_text() == MODELFILE:
        return
    hub = (sys.executable, "-m", "uv", "tool", "run", "--from", "huggingface_hub", "hf")
    wanted = ("--include", "*.json", "--include", "model.safetensors")
    _run(*hub, "download", WEIGHTS, *wanted, "--local-dir", CACHE / "weights")
    (CACHE / "Modelfile").write_text(MODELFILE)
    _run(program, "create", MODEL, "-q", "q8_0", "-f", CACHE / "Modelfile", env=env)
    made.write_text(MODELFILE)


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _await(server, port):
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
    raise RuntimeError(f"Ollama did not start:\n{(CACHE / 'ollama.log').read_text()[-2000:]}")


def _run(*command, env=None):
    done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"`{' '.join(map(str, command))}` failed:\n{(done.stdout + done.stderr)[-2000:]}")
