"""A scripted stand-in for the Gemini API, OpenAI's chat completions and Ollama, on a loopback port.

    with ModelServer() as server:
        server.script("[TOOL: f(1)]", server_error(), lambda request: request.last.upper())
        server.script(retired(), model="gemini-3.5-flash-lite")
        ...  # run something with server.env in its environment
        assert "f(1)" in server.requests[-1].text

A reply is a str, a Call or a list of them, a fault from model_script, or a function from the request to
one of those. With nothing scripted and no `respond`, the answer is a 400 that says so.

Token counts are realistic, so a long job on Gemma is really paced. To avoid that, use a model name that
outgrow does not know, or set `server.count_tokens = lambda text: 1`.
"""

import json
import math
import re
import select
import socket
import threading
import time
from collections import Counter, defaultdict, deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_script import (
    Call,
    Late,
    Raw,
    Refusal,
    Request,
    Say,
    blocked,
    call,
    cut_short,
    daily_429,
    dropped,
    empty,
    endless,
    error_in_stream,
    no_quota_429,
    not_found,
    only_thoughts,
    per_minute_429,
    retired,
    server_error,
    stall,
    unfinished,
)
from tests.support.model_wire import FREE_DAY, FREE_QUOTAS, Gemini, Invalid, Ollama, OpenAI

__all__ = [
    "KEY", "Call", "Late", "ModelServer", "Raw", "Refusal", "Request", "Say", "blocked", "call", "cut_short",
    "daily_429", "dropped", "empty", "endless", "error_in_stream", "no_quota_429", "not_found",
    "only_thoughts", "per_minute_429", "retired", "server_error", "stall", "unfinished",
]  # fmt: skip

KEY = "stand-in-key-0123456789"
TOKENS_AN_IMAGE = 260


class ModelServer:
    def __init__(self, *, quotas=False, pieces=3):
        self.key = KEY  # None accepts any
        self.quotas = dict(FREE_QUOTAS) if quotas else {}  # model: (requests, input tokens) a minute
        self.daily = dict(FREE_DAY) if quotas else {}  # model: requests, failed ones included
        self.pieces = pieces  # how many events a reply's text is cut into
        self.respond = None
        self.requests = []
        self.openai_is_ollama = False  # whether OpenAI's SDK finds Ollama's own API here too
        self.installed = None  # the models that Ollama has; None is all of them
        self.blind = set()  # the models that take no images, without a provider's prefix
        self.count_tokens = lambda text: len(text.encode(errors="replace")) // 4 + 1
        self.clock = time.time
        self.hung_up = threading.Event()  # a client left in the middle of an endless or stalled reply
        self._scripts = defaultdict(deque)
        self._uses = defaultdict(list)
        self._today = Counter()
        self._lock = threading.Lock()
        self._sockets = set()

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self._thread = threading.Thread(target=self._http.serve_forever, args=(0.5,), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        # Shutting the listener down wakes its loop at once.
        for connection in (self._http.socket, *self._sockets):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._http.shutdown()
        self._http.server_close()

    @property
    def env(self):
        return {
            "GEMINI_API_KEY": self.key or KEY,
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": self.key or KEY,
            "OLLAMA_HOST": self.url,
        }

    def script(self, *replies, model=None):
        """Queue replies. A model takes those queued for it before those queued for any."""
        self._scripts[model].extend(replies)

    @property
    def unused(self):
        """The scripted replies that nobody has asked for."""
        return [reply for queue in self._scripts.values() for reply in queue]

    def _answer(self, api, request):
        try:
            api.validate(request)
        except Invalid as invalid:
            return Refusal(400, str(invalid))
        if request.images and request.model in self.blind and api.blind:
            return api.blind
        with self._lock:
            if refusal := self._over_quota(request):
                return refusal
            queue = self._scripts[request.model] or self._scripts[None]
            reply = queue.popleft() if queue else self.respond
        while callable(reply):
            reply = reply(request)
        if reply is None:
            return Refusal(400, f"The stand-in has no scripted reply left for {request.model}.")
        if isinstance(reply, Late):
            request.delay, reply = reply.seconds, reply.reply
        if isinstance(reply, str | Call):
            reply = [reply]
        if isinstance(reply, list | tuple):
            text = "".join(part for part in reply if isinstance(part, str))
            return Say(text, tuple(part for part in reply if isinstance(part, Call)))
        return reply

    def _prompt_tokens(self, request):
        tools = json.dumps(request.body["tools"]) if request.tools else ""
        return self.count_tokens(request.text + tools) + TOKENS_AN_IMAGE * len(request.images)

    def _over_quota(self, request):
        if request.model not in self.quotas:
            return None
        (most_requests, most_tokens), now = self.quotas[request.model], self.clock()
        uses = self._uses[request.model] = [use for use in self._uses[request.model] if now - use[0] < 60]
        tokens = self._prompt_tokens(request)
        delay = int(uses[0][0] + 60 - now) if uses else 59
        if self._today[request.model] >= self.daily.get(request.model, math.inf):
            return daily_429()
        if len(uses) >= most_requests:
            return Refusal(429, kind="minute", delay=delay)
        if tokens + sum(used for _, used in uses) > most_tokens:
            return Refusal(429, kind="tokens", delay=delay)
        uses.append((now, tokens))
        self._today[request.model] += 1
        return None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        self.owner = self.server.owner
        self.owner._sockets.add(self.connection)
        try:
            super().handle()
        except ConnectionError:
            self.owner.hung_up.set()
        finally:
            self.owner._sockets.discard(self.connection)

    def do_GET(self):
        if not self.path.startswith("/v1beta/models"):
            self._json(404, {"error": "404 page not found"})
        elif refusal := self._bad_key(Gemini()):
            self._refuse(Gemini(), "", refusal)
        else:
            self._json(200, {"models": [{"name": f"models/{model}"} for model in FREE_QUOTAS]})

    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.loads(content)
        model = body.get("model")
        if found := re.fullmatch(r"/v1beta/models/(.+):streamGenerateContent\?alt=sse", self.path):
            api, model = Gemini(), found[1]
        elif self.path in ("/v1/chat/completions", "/api/chat"):
            api = Ollama() if self.path == "/api/chat" else OpenAI()
        else:
            return self._manage(model)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(api.name, model, body, len(content), headers, self.client_address[1])
        api.read(request)
        self.owner.requests.append(request)
        missing = not_found() if api.name == "ollama" and not self._installed(model) else None
        reply = self._bad_key(api) or missing or self.owner._answer(api, request)
        self.delay = request.delay
        if isinstance(reply, Say):
            return self._stream(api, request, reply)
        request.status = reply.status
        if isinstance(reply, Refusal):
            return self._refuse(api, model, reply)
        self._begin(api.content_type, reply.status)
        while reply.repeat:
            self._chunk(reply.content)
            time.sleep(0.005)
        return self._chunk(reply.content, last=True)

    def _installed(self, model):
        return self.owner.installed is None or model in self.owner.installed

    def _manage(self, model):
        if self.headers["User-Agent"].startswith("OpenAI") and not self.owner.openai_is_ollama:
            self._json(404, {"error": {"message": "Unknown URL"}})
        elif self.path == "/api/show" and self._installed(model):
            vision = [] if model in self.owner.blind else ["vision"]
            self._json(200, {"model_info": {}, "capabilities": ["completion", "tools", *vision]})
        elif self.path == "/api/show":
            self._refuse(Ollama(), model, not_found())
        elif self.path == "/api/pull":
            events = [{"status": "pulling manifest"}]
            if model.startswith("no-such"):
                events.append({"error": "pull model manifest: file does not exist"})
            else:
                events += [{"status": "pulling 0a1b", "total": 100, "completed": n} for n in (0, 50, 100)]
                events.append({"status": "success"})
                if self.owner.installed is not None:
                    self.owner.installed = {*self.owner.installed, model}
            self._begin(Ollama.content_type)
            self._chunk("".join(json.dumps(event) + "\n" for event in events).encode(), last=True)
        else:
            self._json(404, {"error": "404 page not found"})

    def _bad_key(self, api):
        key = self.owner.key
        if key and api.name == "gemini" and self.headers.get("x-goog-api-key") != key:
            return Refusal(400, kind="key")
        if key and api.name == "openai" and self.headers.get("Authorization") != f"Bearer {key}":
            return Refusal(401, kind="key")
        return None

    def _stream(self, api, request, say):
        count = self.owner.count_tokens
        prompt, thoughts = self.owner._prompt_tokens(request), count(say.thought) if say.thought else 0
        self._begin(api.content_type)
        if say.thought:
            self._chunk(api.piece(request, (prompt, 0, 0), say.thought, thought=True))
        step = -(-len(say.text) // self.owner.pieces) or 1
        for start in range(0, len(say.text), step):
            if say.pause:
                time.sleep(say.pause)
            usage = (prompt, count(say.text[: start + step]), thoughts)
            self._chunk(api.piece(request, usage, say.text[start : start + step]))
        said = say.text + "".join(call.source for call in say.calls)
        usage = (prompt, count(said) if said else 0, thoughts)
        while say.end == "endless":
            time.sleep(say.pause)
            self._chunk(api.piece(request, usage, say.text))
        if say.end == "stall":
            select.select([self.connection], [], [])
            self.owner.hung_up.set()
        if say.end in ("stall", "drop"):
            self.close_connection = True
        elif say.end in ("vanish", "error"):
            self._chunk(api.stream_error() if say.end == "error" else b"", last=True)
        else:
            self._chunk(api.ending(request, usage, say), last=True)

    def _refuse(self, api, model, refusal):
        waits = api.name == "openai" and refusal.kind in ("minute", "tokens")
        self._json(refusal.status, api.error(model, refusal), {"Retry-After": refusal.delay} if waits else {})

    def _json(self, status, document, headers=None):
        self._begin("application/json", status, headers)
        self._chunk(json.dumps(document).encode(), last=True)

    def _begin(self, content_type, status=200, headers=None):
        self.send_response(status)
        for name, value in {
            "Content-Type": content_type,
            "Transfer-Encoding": "chunked",
            "Simulated-Delay": vars(self).pop("delay", 0),
            **(headers or {}),
        }.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _chunk(self, data, last=False):
        self.wfile.write(
            (b"%x\r\n%s\r\n" % (len(data), data) if data else b"") + (b"0\r\n\r\n" if last else b"")
        )
