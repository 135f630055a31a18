"""Which names and addresses a connection may go to. Nothing here touches the network."""

import ipaddress
import re

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_NAME = re.compile(r"([a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z0-9_][a-z0-9_-]{0,62}")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_LONGEST_NAME = 253
_NAT64 = ipaddress.IPv6Network("64:ff9b::/96")


def normalise(host: str) -> str:
    """The one spelling under which a host is asked about and granted. Other text raises ValueError."""
    if address := _address(host[1:-1] if host.startswith("[") and host.endswith("]") else host):
        return str(address)
    name = host[: 4 * _LONGEST_NAME].encode("idna").decode().lower().removesuffix(".")
    # A resolver reads 2130706433 and 0x7f.1 as addresses, which the person asked would not.
    if len(name) > _LONGEST_NAME or not _NAME.fullmatch(name) or _NUMBER.fullmatch(name.rpartition(".")[2]):
        raise ValueError(f"{host[:80]!r} is not a host name or address")
    return name


def may_connect(granted: str, address: str) -> bool:
    """A granted name leads to public addresses only. Any other has to be granted as itself."""
    found = _address(address)
    if found is None:
        return False
    if granted == "localhost":
        return found.is_loopback
    return found == _address(granted) or _is_public(found)


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


def is_local(host: str) -> bool:
    """This machine or its LAN, as far as the text shows. Where a name leads is for `may_connect` to check."""
    address = _address(host)
    return not _is_public(address) if address else host == "localhost"


def _address(text: str) -> Address | None:
    if "%" in text:  # a zone may hold any text
        return None
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _is_public(address: Address) -> bool:
    if isinstance(address, ipaddress.IPv6Address):
        if address in _NAT64:
            return _is_public(ipaddress.IPv4Address(address.packed[-4:]))
        if address.is_site_local or address.sixtofour or address.teredo:
            return False
    return address.is_global and not address.is_multicast and not address.is_reserved
