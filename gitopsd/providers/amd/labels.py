"""Kubernetes' syntax of labels, and what two selectors have in common."""

import re
from collections.abc import Mapping

Selector = Mapping[str, str]

SYNTAX = (
    "at most 63 letters, digits, dashes, dots and underscores, with a letter or digit at each end"
)
_WORD = re.compile(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)
_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")


def is_dns_name(text: str) -> bool:
    return len(text) <= 253 and all(_DNS_LABEL.fullmatch(part) for part in text.split("."))


def is_label_value(text: str) -> bool:
    return not text or bool(_WORD.fullmatch(text))


def is_label_key(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    return bool(_WORD.fullmatch(name)) and (not slash or is_dns_name(prefix))


def covers(wide: Selector, narrow: Selector) -> bool:
    """Whether `wide` selects every node that `narrow` does."""
    return wide.items() <= narrow.items()


def can_meet(one: Selector, other: Selector) -> bool:
    """Whether some node could match both."""
    return all(other.get(key, value) == value for key, value in one.items())


def shown(selector: Selector) -> str:
    return "{" + ", ".join(f"{key}: {value}" for key, value in sorted(selector.items())) + "}"
