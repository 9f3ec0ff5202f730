"""One request of someone who has signed in."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gitopsd.model.resources import Sync
from gitopsd.model.views import SyncView
from gitopsd.reconcile.client import Client
from gitopsd.web.refusals import Refusal
from gitopsd.web.sessions import Visitor

_NAME = re.compile(r"[a-z0-9][a-z0-9.-]{0,252}")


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
        [view] = self.client.views(self.sync.name, live=live)
        return view


def not_found(message: str) -> Refusal:
    return Refusal(404, "web/not-found", message, "It may have been deleted, or have aged out.")


def bad_request(message: str, hint: str) -> Refusal:
    return Refusal(400, "web/bad-request", message, hint)
