"""A real Ollama serving a real model: a tiny one that proves the adapters, or a small one that does jobs."""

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
from typing import NamedTuple


class Model(NamedTuple):
    name: str
    weights: str
    quantisation: str
    threads: int


TINY = Model("smol", "HuggingFaceTB/SmolLM2-135M-Instruct", "q8_0", 1)  # 270 MB
SMALL = Model("smol-1.7b", "HuggingFaceTB/SmolLM2-1.7B-Instruct", "q4_K_M", 2)  # 3.4 GB
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "outgrow-tests"
# top_k makes it repeatable, since /v1 overrides the temperature.
MODELFILE = '''FROM ./%s
TEMPLATE """{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER top_k 1
PARAMETER num_thread %d
'''


@contextmanager
def real_ollama(model=TINY):
    """Yields the environment that points at it, and the model's name. The first use downloads it."""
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
            _create_model(program, env, model)
            yield {"OLLAMA_HOST": url, "OPENAI_BASE_URL": f"{url}/v1"}, model.name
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


def _create_model(program, env, model):
    modelfile, made = MODELFILE % (model.name, model.threads), CACHE / "models" / f"{model.name}.made-from"
    if made.exists() and made.read_text() == modelfile:
        return
    hub = (sys.executable, "-m", "uv", "tool", "run", "--from", "huggingface_hub", "hf")
    wanted = ("--include", "*.json", "--include", "model.safetensors", "--exclude", "*/*")
    _run(*hub, "download", model.weights, *wanted, "--local-dir", CACHE / model.name)
    (CACHE / "Modelfile").write_text(modelfile)
    _run(program, "create", model.name, "-q", model.quantisation, "-f", CACHE / "Modelfile", env=env)
    made.write_text(modelfile)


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
