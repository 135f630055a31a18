import codecs
import gzip
import io
import re
import string
import urllib.request
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

if TYPE_CHECKING or __package__:
    from outgrow.sandbox.inside import libraries
    from outgrow.sandbox.inside.reading import documents, sources
else:  # as a program in the sandbox
    from inside import libraries
    from inside.reading import documents, sources

PAGE_SIZE = 5 * 1024 * 1024
DOCUMENT_SIZE = 50 * 1024 * 1024
UNSEEN = ["script", "style", "template", "svg", "noscript"]
MARKED = ["sup", "sub", "ins"]  # Markdown has no mark for these, and 12<sup>99</sup> is not 1299
# Nor is 12<small>99</small>. Only a style sheet sets such numbers apart.
BETWEEN_DIGITS = re.compile(
    rf"(?<=\d)(?:</?(?!(?:{'|'.join(MARKED)}|wbr)\b)[a-z][^<>]*>)+(?=\d)", re.IGNORECASE
)
# Pages that name the one are written in the other, and browsers read them so.
WIDER = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "shift_jis": "cp932",
    "gb2312": "gb18030",
    "euc_kr": "cp949",
}


def tool_func(url: str) -> str:
    url = url.strip()
    parts = urlsplit(url if re.match(r"[A-Za-z][A-Za-z0-9+.-]*:(?!\d)", url) else f"https://{url}")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError(f"Only http and https URLs can be fetched, not {url!r}.")
    url = quote(parts._replace(netloc=parts.netloc.encode("idna").decode()).geturl(), string.punctuation)
    with urllib.request.urlopen(urllib.request.Request(url, headers={"User-Agent": "outgrow"})) as reply:
        stream = gzip.GzipFile(fileobj=reply) if reply.headers["Content-Encoding"] == "gzip" else reply
        body, kind = stream.read(PAGE_SIZE + 1), reply.headers.get_content_type()
        source = sources.Source(io.BytesIO(body), parts.path, PAGE_SIZE)
        if source.kind in ("pdf", "office"):
            return document(body + stream.read(DOCUMENT_SIZE + 1 - len(body)), url)
    declared = re.search(rb"<meta[^>]+charset=[\"']?([\w-]+)", body[:2048], re.IGNORECASE)
    text = decoded(source, reply.headers.get_content_charset(), declared[1].decode() if declared else None)
    text = text.removeprefix("\ufeff")
    if source.kind == "image" or "\0" in text[:2048]:
        return f"{url} is not text but {kind}."
    text = markdown(text, reply.url) if "html" in kind else text
    return text + f"\n[cut at the limit of {PAGE_SIZE >> 20} MiB]" * (not source.is_whole)


def decoded(source: sources.Source, *labels: str | None) -> str:
    """By the first label that names an encoding, or else as a file would be."""
    for label in filter(None, labels):
        with suppress(LookupError):
            return source.head.decode(WIDER.get(codecs.lookup(label).name, label), "replace")
    return source.head.decode(source.encoding, "replace")


def document(body: bytes, url: str) -> str:
    if len(body) > DOCUMENT_SIZE:
        return f"{url} is a document of over {DOCUMENT_SIZE >> 20} MiB, which is the limit."
    with sources.naming_the_cause(url):
        return documents.text(sources.Source(io.BytesIO(body), urlsplit(url).path, -1))


def markdown(html: str, url: str) -> str:
    with libraries.borrowed():
        from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

    options = ConversionOptions(
        base_url=url,
        exclude_selectors=[*UNSEEN, "meta", "link", "img[src^='data:']"],
        preserve_tags=MARKED,
        compact_tables=True,
        preprocessing=PreprocessingOptions(enabled=False),  # it would drop menus and forms
    )
    return (convert(BETWEEN_DIGITS.sub(r"\g<0> ", html), options).content or "").strip()
