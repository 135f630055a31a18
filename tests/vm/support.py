"""Stand-ins for a guest: libvirt's test driver for the machine, and a local folder for its inside."""

import io
import shlex
import sys
import tarfile
import threading
import urllib.parse
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from outgrow.vm import install, record, ssh

TEST_DRIVER = "test:///default"

# Runs the script here, in a folder that plays the guest's home. $PROXY is where the proxy listens.
SSH = """\
#!{python} -S
import os, sys
script = sys.argv[-1].replace({home!r}, {inside!r}).replace({stamp!r}, {inside!r} + "/.stamp")
for argument in sys.argv:
    if argument.endswith("/proxy"):
        os.environ["PROXY"] = argument.split(":", 2)[2]
os.environ.pop("GEMINI_API_KEY", None)
os.environ["PATH"] = {inside!r} + "/.bin:" + os.environ["PATH"]
os.execvp("sh", ["sh", "-c", script])
"""


def program(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(source)
    path.chmod(0o755)


def pretend_ssh(programs, inside):
    names = {"python": sys.executable, "home": ssh.HOME, "inside": str(inside), "stamp": install.STAMP}
    program(programs / "ssh", SSH.format(**names))
    program(inside / ".bin/sudo", f'#!/bin/sh\necho "$@" >> {shlex.quote(str(inside))}/.sudo\n')
    (inside / ".stamp").write_text(install.fingerprint())


def define(connection, name, identity=None):
    return connection.defineXML(
        f"""<domain type="test"><name>{name}</name><uuid>{identity or uuid.uuid4()}</uuid>
        <memory>1024</memory><os><type>hvm</type></os></domain>"""
    )


def ready_guest(connection):
    """What `up` leaves behind."""
    saved = record.GuestRecord(
        str(uuid.uuid4()), 22022, record.Wish(), record.Sizes(2048, 1, 10), False, True
    )
    record.save(saved)
    for name in (record.DISK, record.CLIENT_KEY):
        (record.folder() / name).write_text(name)
    define_pool(connection, "vm", record.folder())
    domain = define(connection, saved.name, saved.uuid)
    domain.create()
    domain.snapshotCreateXML("<domainsnapshot><name>clean</name></domainsnapshot>")
    return domain


def define_pool(connection, name, folder):
    xml = f'<pool type="dir"><name>{name}</name><target><path>{folder}</path></target></pool>'
    connection.storagePoolDefineXML(xml).create()


def tool(name, result="1"):
    return f'tool_name = "{name}"\ntool_description = "A tool"\n\n\ndef tool_func():\n    return {result}\n'


def tar(*members):
    """From (name, content) pairs and ready headers."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for member in members:
            if isinstance(member, tarfile.TarInfo):
                archive.addfile(member)
            else:
                header = tarfile.TarInfo(member[0])
                header.size = len(member[1])
                archive.addfile(header, io.BytesIO(member[1]))
    return file.getvalue()


@contextmanager
def web_server(respond):
    """A loopback server, or upstream proxy. `respond(url, headers)` gives (status, headers, body)."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = respond(urllib.parse.urlsplit(self.path), self.headers)
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
