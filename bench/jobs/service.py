"""A JSON service on loopback, for as long as a job lasts."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlsplit


def serve(desk, path, respond, token=None):
    """Answers GET `path` with `respond(query)`, and returns its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = self.reply(urlsplit(self.path))
            content = json.dumps(body).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def reply(self, url):
            if token and self.headers["Authorization"] != f"Bearer {token}":
                return 401, {"error": "A bearer token is required."}
            if url.path.rstrip("/") != path:
                return 404, {"error": "Not found."}
            try:
                return 200, respond(dict(parse_qsl(url.query)))
            except (LookupError, ValueError) as error:
                return 400, {"error": f"Bad parameter: {error}"}

        def log_message(self, *details):
            pass

    server = desk.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
    Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    desk.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}{path}"
