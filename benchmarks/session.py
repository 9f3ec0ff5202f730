"""A controller at work on a synced project, and the two things that people do to it."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

from benchmarks.controller import Controller
from benchmarks.events import Events
from benchmarks.project import Project
from benchmarks.rig import Rig
from benchmarks.workload import SETTINGS_AT, identity, settings_of
from gitopsd.model.fields.paths import dig
from gitopsd.model.record import Json

_EDITOR = "kubectl-edit"


class Edit(NamedTuple):
    body: Json
    key: str
    value: str


class Session:
    def __init__(self, project: Project, controller: Controller, events: dict[str, Events]) -> None:
        self.project = project
        self.controller = controller
        self._events = events

    def commit(self) -> float:
        """The seconds from the webhook until the change is in the cluster."""
        commit, body = self.project.commit_one_line()
        began = time.monotonic()
        self.controller.announce_push(self.project.repository.url)
        arrived = self._await_setting(body, "revision", settings_of(body)["revision"])
        self._events["Sync"].until(
            lambda sync: dig(sync, "status", "revision") == commit, f"the Sync to show {commit}"
        )
        return arrived - began

    def edit(self) -> tuple[float, float]:
        """The seconds from sending a hand edit until it is recorded, and until it is healed."""
        began = time.monotonic()
        edit = edit_by_hand(self.project)
        drifts, what = self._events["Drift"], f"a Drift of {identity(edit.body)}"
        recorded = drifts.until(lambda drift: reports(drift["spec"], edit), what)
        self._await_setting(*edit)
        healed = self._await_setting(edit.body, edit.key, settings_of(edit.body)[edit.key])
        drifts.until(
            lambda drift: reports(drift["spec"], edit) and drift["spec"].get("state") == "healed",
            f"{what} to end",
        )
        return recorded - began, healed - began

    def _await_setting(self, body: Json, key: str, value: str) -> float:
        return self._events[body["kind"]].until(
            lambda live: identity(live) == identity(body) and settings_of(live).get(key) == value,
            f"{key} of {identity(body)} to be {value}",
        )


def edit_by_hand(project: Project) -> Edit:
    """Objects and fields take turns: edits of one field are a fight, and healing backs off."""
    number = next(project.edits)
    lap, index = divmod(number, project.size)
    edit = Edit(project.objects[index], ("mode", "tier")[lap % 2], f"hotfix-{number}")
    kind, namespace, name = identity(edit.body)
    patch: Json = {edit.key: edit.value}
    for key in reversed(SETTINGS_AT[kind]):
        patch = {key: patch}
    project.rig.kube.patch(kind, name, patch, namespace, manager=_EDITOR)
    return edit


def reports(drift: Json, edit: Edit) -> bool:
    fields = [(field.get("live"), field.get("manager")) for field in drift.get("fields", ())]
    return drift["object"]["name"] == identity(edit.body)[2] and fields == [(edit.value, _EDITOR)]


@contextmanager
def watching(rig: Rig) -> Iterator[dict[str, Events]]:
    with ExitStack() as stack:
        kinds = (*SETTINGS_AT, "Sync", "Drift")
        yield {kind: stack.enter_context(closing(Events(rig.sandbox, kind))) for kind in kinds}


@contextmanager
def open_session(project: Project) -> Iterator[Session]:
    project.ensure_synced()
    controller = Controller(project.rig)
    with controller.process, watching(project.rig) as events:
        controller.await_first_pass()
        controller.await_quiet()
        yield Session(project, controller, events)
