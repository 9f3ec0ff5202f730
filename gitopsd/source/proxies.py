"""NO_PROXY as curl and Go read it. libgit2 knows neither subdomains nor address ranges."""

import os
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit


def bypasses_proxy(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    return any(_covers(entry, host) for entry in listed.lower().replace(",", " ").split())


def _covers(entry: str, host: str) -> bool:
    try:
        return ip_address(host) in ip_network(entry, strict=False)
    except ValueError:
        return entry == "*" or f".{host}".endswith(f".{entry.lstrip('*.')}")
