"""Matching addresses against `url(...)` rules."""

import posixpath
import re
from fnmatch import fnmatchcase
from typing import NamedTuple
from unicodedata import normalize
from urllib.parse import unquote

_ADDRESS = re.compile(
    r"(?:(?P<scheme>[a-z][a-z0-9+.-]*)://+|https?:/*)?(?:[^/?#]*@)?"
    r"(?P<host>\[[0-9a-f:.]+\]|[^/?#:]*)(?::(?P<port>\d*)(?![^/?#])|:)?(?P<path>[^?#]*)",
    re.IGNORECASE,
)
_PATTERN = re.compile(
    r"([a-z][a-z0-9+.-]*://)?(\*|(\*\.)?[\w-]+(\.[\w-]+)*\.?|\[[0-9a-f:.]+\])(:\d+)?(/[^\s?#]*)?",
    re.IGNORECASE,
)
#: With no user name, backslash or space, every client finds the same host in it.
_UNAMBIGUOUS = re.compile(r"https?://([\w.-]+|\[[0-9a-f:.]+\])(:\d+)?([/?#][^\s\\]*)?", re.I | re.A)
_DEFAULT_PORTS = {"http": "80", "https": "443"}


class Address(NamedTuple):
    scheme: str
    host: str
    port: str | None
    path: str


def _address(text: str) -> Address:
    parts = _ADDRESS.match(text)
    assert parts  # Every part is optional.
    scheme = (parts["scheme"] or "https").lower()
    host = normalize("NFKC", unquote(parts["host"])).replace("。", ".").lower().rstrip(".")
    labels = (
        x if x.isascii() else f"xn--{x[:99].encode('punycode').decode()}" for x in host.split(".")
    )
    path = posixpath.normpath("/" + unquote(parts["path"]).lstrip("/")).rstrip("/")
    return Address(scheme, ".".join(labels), parts["port"] or _DEFAULT_PORTS.get(scheme), path)


def _under(path: str, pattern: str) -> bool:
    return fnmatchcase(path + "/", pattern.replace("[", "[[]").removesuffix("/*") + "/*")


def _is_host(host: str, pattern: str) -> bool:
    return host.endswith(pattern[1:]) if pattern.startswith("*") else host == pattern


def is_pattern(text: str) -> bool:
    return bool(_PATTERN.fullmatch(text))


def host_of(pattern: str) -> str:
    return _address(pattern).host


def origin(url: str) -> str:
    return "/".join(re.split(r"[/?#]", url)[:3])


def narrowly(pattern: str, url: str) -> bool:
    """The same scheme (https unless given), host and port, at or below the pattern's path."""
    if not _UNAMBIGUOUS.fullmatch(url):
        return False
    rule, asked = _address(pattern), _address(url)
    return (
        (rule.scheme, rule.port) == (asked.scheme, asked.port)
        and _is_host(asked.host, rule.host)
        and _under(asked.path, rule.path)
    )


def widely(pattern: str, text: str) -> bool:
    """Any scheme, port or subdomain, however a client might read `text`."""
    rule, text = _address(pattern), re.sub(r"[\t\r\n]", "", text.strip())
    return any(
        (_is_host(asked.host, rule.host) or asked.host.endswith("." + rule.host))
        and _under(asked.path.lower(), rule.path.lower())
        for asked in map(_address, {text, text.replace("\\", "/")})
    )
