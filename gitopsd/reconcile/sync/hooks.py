"""Makes a chart's hook in the cluster, and sees how it ends."""

import time
from dataclasses import dataclass
from datetime import datetime, timedelta

from gitopsd.cluster.api import Api
from gitopsd.model.fields.paths import dig, with_value
from gitopsd.model.helm.rendered import HOOK_ANNOTATION, WORKLOADS, release_of
from gitopsd.model.objects import ObjectId, annotations_of
from gitopsd.model.record import Json
from gitopsd.planning.errors import ErrorKind, ObjectError
from gitopsd.planning.steps import RunHook

RUN_ANNOTATION = "gitopsd.io/hook-run"
LONGEST = timedelta(minutes=30)
_TTL = ("spec", "ttlSecondsAfterFinished")
_PAUSE = 0.2


class Running(Exception):
    """The hook has not ended yet."""


class Failed(Exception):
    def __init__(self, step: RunHook, problem: str, hint: str) -> None:
        message = f"the {step.phase} hook {step.id} {problem}, so its chart is stopped"
        finding = step.wanted.desired.finding("helm/hook-failed", (), message, hint)
        self.error = ObjectError(ErrorKind.INVALID, (finding,))


@dataclass(frozen=True)
class HookRunner:
    """A hook carries its run's token, so that one that was made before a crash is known again."""

    api: Api
    token: str

    def run(self, step: RunHook, seconds: float) -> None:
        """Returns once it has succeeded. Raises Running after that time, Failed, or ApiError."""
        deadline = time.monotonic() + seconds
        while not self._advance(step):
            if time.monotonic() >= deadline:
                raise Running
            time.sleep(_PAUSE)

    def tidy(self, step: RunHook) -> None:
        """Only once its success is stored, since a hook that is gone tells nothing."""
        if (ttl := dig(step.wanted.desired.body, *_TTL)) is not None and step.id not in step.tidies:
            self.api.merge(step.wanted.manifest(None, None), with_value({}, _TTL, ttl))
        for id in step.tidies:
            if (live := self.api.get(id)) and self._is_made(live, step):
                self._delete(live)

    def _advance(self, step: RunHook) -> bool:
        live, takes_time = self.api.get(step.id), step.id.type in WORKLOADS
        if live and self._is_made(live, step) and not live["metadata"].get("deletionTimestamp"):
            return not takes_time or self._has_succeeded(step, live)
        if live and HOOK_ANNOTATION not in annotations_of(live):
            if release_of(live) == step.release and not takes_time:
                return True  # The chart also has it as an ordinary object.
            raise Failed(step, "would replace an object that is no hook", "Rename one of the two.")
        if live and takes_time and not self._delete(live):
            return False
        manifest = with_value(step.wanted.manifest(None, None if takes_time else live), _TTL, None)
        mark = ("metadata", "annotations", RUN_ANNOTATION)
        self.api.apply(with_value(manifest, mark, f"{self.token} {step.phase}"))
        return not takes_time

    def _has_succeeded(self, step: RunHook, live: Json) -> bool:
        conditions = dig(live, "status", "conditions", default=())
        states = {it["type"]: it for it in conditions if it.get("status") == "True"}
        phase = dig(live, "status", "phase")
        if "Complete" in states or phase == "Succeeded":
            return True
        hint = (
            f"Read its log: `kubectl -n {step.id.namespace} logs {step.id.kind.lower()}/"
            f"{step.id.name}`. Commit a fix, or delete it to have it run again."
        )
        if "Failed" in states or phase == "Failed":
            why = dig(states, "Failed", "message") or dig(live, "status", "message")
            raise Failed(step, f"has failed ({str(why)[:300]})" if why else "has failed", hint)
        began = datetime.fromisoformat(live["metadata"]["creationTimestamp"])
        if self.api.now() - began > LONGEST:
            raise Failed(step, f"has not ended in {LONGEST.seconds // 60} minutes", hint)
        return False

    def _is_made(self, live: Json, step: RunHook) -> bool:
        return annotations_of(live).get(RUN_ANNOTATION) == f"{self.token} {step.phase}"

    def _delete(self, live: Json) -> bool:
        return self.api.delete(ObjectId.of(live), {"uid": live["metadata"]["uid"]})
