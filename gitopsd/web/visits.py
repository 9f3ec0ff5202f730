"""One request of someone who has signed in."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from gitopsd.model.clock import now, parse_duration
from gitopsd.model.objects import ObjectRef
from gitopsd.model.resources import Sync
from gitopsd.model.views import SyncView
from gitopsd.reconcile.client import Client
from gitopsd.web.guards.refusals import Refusal
from gitopsd.web.guards.sessions import Visitor

_NAME = re.compile(r"[a-z0-9][a-z0-9.-]{0,252}")
_MOST_OBJECTS = 20


@dataclass(frozen=True)
class Visit:
    visitor: Visitor
    path: Mapping[str, str]
    parameters: Mapping[str, Any]
    """The query of a GET, the body of a POST."""
    wants_json: bool

    @cached_property
    def client(self) -> Client:
        return Client(self.visitor.api, self.visitor.namespace)

    @cached_property
    def sync(self) -> Sync:
        name = self.path["name"]
        if not _NAME.fullmatch(name):
            raise not_found("No Sync can have such a name")
        return self.client.sync(name)

    def view(self, *, live: bool = False) -> SyncView:
        """Of `sync` as it was read, so that all of a page is of one moment."""
        return self.client.view(self.sync, live=live)

    def period(self, default: str) -> tuple[str, datetime]:
        """`since` as it was given, and the moment that it stands for."""
        since = self.parameters.get("since", default)
        try:
            return since, now() - parse_duration(since)
        except (ValueError, OverflowError) as error:
            raise bad_request(f"since: {error}", "Correct it in the address.") from None

    def find(self, text: object) -> ObjectRef:
        if not isinstance(text, str):
            raise bad_request("an object must be a string", "Write it as KIND/NAMESPACE/NAME.")
        return self.client.find_object(self.sync, text)

    def find_all(self, texts: object) -> tuple[ObjectRef, ...]:
        """A list or, as a form sends it, words."""
        listed = texts.split() if isinstance(texts, str) else texts
        if not isinstance(listed, list) or not 0 < len(listed) <= _MOST_OBJECTS:
            message = f"only takes 1 to {_MOST_OBJECTS} objects"
            raise bad_request(message, "List each as KIND/NAMESPACE/NAME, or leave it out.")
        return tuple(map(self.find, listed))


def not_found(message: str) -> Refusal:
    return Refusal(404, "web/not-found", message, "It may have been deleted, or have aged out.")


def bad_request(message: str, hint: str) -> Refusal:
    return Refusal(400, "web/bad-request", message, hint)
