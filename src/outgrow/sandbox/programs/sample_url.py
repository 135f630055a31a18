import os
from urllib.error import HTTPError
from urllib.request import Request, urlopen

SIZE = 5 * 1024 * 1024


def tool_func(url: str, secret: str = "") -> None:
    """The sandbox records the reply. The secret is sent only to a service that asks for one."""
    try:
        urlopen(url).read(SIZE)
    except HTTPError as error:
        error.read(SIZE)
        if not secret or error.code not in (401, 403):
            raise
        request = Request(url)
        request.add_unredirected_header("Authorization", f"Bearer {os.environ[secret]}")
        urlopen(request).read(SIZE)
