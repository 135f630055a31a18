import http.client
import os
import time
from urllib.parse import urlsplit


def tool_func(host: str, port: int = 443) -> str:
    host = host.strip()
    if host.count(":") < 2 or "[" in host or "://" in host:  # anything but a bare IPv6 address
        place = urlsplit(host if "://" in host else f"//{host}")
        host, port = place.hostname or "", place.port or port
    if not host:
        raise ValueError("Give a host name or address, such as example.com.")
    host = f"[{host}]" if ":" in host else host.encode("idna").decode()
    connect(host, port)  # not timed: it may include a question to the user
    elapsed = connect(host, port)
    return f"{host}:{port} accepted a TCP connection in {elapsed:.1f} ms (through the proxy; not ICMP)"


def connect(host: str, port: int) -> float:
    proxy = http.client.HTTPConnection(urlsplit(os.environ["HTTPS_PROXY"]).netloc)
    began = time.perf_counter()
    proxy.request("CONNECT", f"{host}:{port}")
    reply = proxy.getresponse()
    elapsed = time.perf_counter() - began
    proxy.close()
    if reply.status != 200:
        raise ConnectionError(reply.reason)
    return elapsed * 1000
