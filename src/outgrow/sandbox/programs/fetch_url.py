import gzip
import re
import string
import urllib.request
from html.parser import HTMLParser
from urllib.parse import quote, urljoin, urlsplit

PAGE_SIZE = 5 * 1024 * 1024
UNSEEN = {"script", "style", "template", "svg", "noscript"}
BLOCKS = {"p", "div", "br", "hr", "tr", "ul", "ol", "dt", "dd", "pre", "table", "title", "blockquote"}
BLOCKS |= {"section", "article", "header", "footer", "nav", "main", "form", "figure"}
MARKS = {"li": "\n- ", "td": " | ", "th": " | "} | {f"h{n}": f"\n\n{'#' * n} " for n in range(1, 7)}


def tool_func(url: str) -> str:
    url = url.strip()
    parts = urlsplit(url if re.match(r"[A-Za-z][A-Za-z0-9+.-]*:(?!\d)", url) else f"https://{url}")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError(f"Only http and https URLs can be fetched, not {url!r}.")
    url = quote(parts._replace(netloc=parts.netloc.encode("idna").decode()).geturl(), string.punctuation)
    with urllib.request.urlopen(urllib.request.Request(url, headers={"User-Agent": "outgrow"})) as reply:
        stream = gzip.GzipFile(fileobj=reply) if reply.headers["Content-Encoding"] == "gzip" else reply
        body, kind = stream.read(PAGE_SIZE + 1), reply.headers.get_content_type()
    declared = re.search(rb"<meta[^>]+charset=[\"']?([\w-]+)", body[:2048], re.IGNORECASE)
    charset = reply.headers.get_content_charset() or (declared[1].decode() if declared else "utf-8")
    text: str = body[:PAGE_SIZE].decode(charset, "replace").removeprefix("\ufeff")
    if "\0" in text[:2048] or kind == "application/pdf":
        return f"{url} is not text but {kind}."
    if "html" in kind:
        page = Page(reply.url)
        page.feed(text)
        page.close()
        text = re.sub(r"\n{3,}", "\n\n", "\n".join(map(str.rstrip, "".join(page.parts).split("\n")))).strip()
    return text + f"\n[cut at the limit of {PAGE_SIZE >> 20} MiB]" * (len(body) > PAGE_SIZE)


class Page(HTMLParser):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.parts = ["\n"]
        self.url = url
        self.link = ""
        self.depth = dict.fromkeys([*UNSEEN, "pre"], 0)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in self.depth:
            self.depth[tag] += 1
        if tag == "a":
            self.link = dict(attrs).get("href") or ""
        self.add(MARKS.get(tag) or "\n" * (tag in BLOCKS))

    def handle_endtag(self, tag: str) -> None:
        if self.depth.get(tag):
            self.depth[tag] -= 1
        if tag == "a" and self.link and not self.link.startswith(("#", "javascript:")):
            self.add(f" ({self.link if '//' in self.link else urljoin(self.url, self.link)})")
        self.add("\n" * (tag in BLOCKS - {"tr", "br"} or MARKS.get(tag, "").endswith("# ")))

    def handle_data(self, data: str) -> None:
        if not self.depth["pre"]:
            data = re.sub(r"\s+", " ", data)
            data = data.lstrip() if self.parts[-1][-1].isspace() else data
        self.add(data)

    def add(self, text: str) -> None:
        if text and not any(self.depth[tag] for tag in UNSEEN):
            self.parts.append(text)
