"""The workload at one size: its Git repository, and the same objects as files for kubectl."""

import itertools
import json

from benchmarks import workload
from benchmarks.results import Sample, verify
from benchmarks.rig import Rig, sync_manifest
from gitopsd.model.record import Json
from gitopsd.sandbox.repository import ScratchRepository

SYNC = "bench"
_FOLDER = "cluster"
_PLATFORM = f"{_FOLDER}/platform.yaml"


class Project:
    def __init__(self, rig: Rig, size: int) -> None:
        self.rig = rig
        self.size = size
        self.repeats = rig.settings.repeats_at(size)
        self.objects = workload.objects(size)
        self.repository = rig.git.repository(f"objects-{size}")
        self.folder = self.repository.path / _FOLDER
        self.sync = sync_manifest(SYNC, self.repository.url, _FOLDER)
        self.edits = itertools.count()
        self._files = workload.in_files(self.objects, _FOLDER)
        self._revisions = itertools.count(1)
        self._synced = False

        self.repository.write({_PLATFORM: workload.definitions()})
        expanded = json.loads(rig.gitopsd("render", self.folder, "-o", "json"))["items"]
        kinds = {body["kind"] for body in expanded}
        verify(kinds == {"Package", "ClusterPolicy", "DeviceConfig"}, f"the platform is {kinds}")
        self.wanted: list[Json] = [*self.objects, *expanded]
        self.repository.commit(self._files)
        self.repository.git("gc")
        rendered = ScratchRepository(rig.sandbox.folder / f"rendered-{size}")
        rendered.write({**self._files, _PLATFORM: expanded})
        self.rendered = rendered.path / _FOLDER

    def clear(self) -> None:
        self._synced = False
        self.rig.clear()

    def first_sync(self) -> Sample:
        self.clear()
        self.rig.kube.create(self.sync)
        with self.rig.metered() as cost:
            self.rig.gitopsd("sync", cost=cost)
        self.rig.verify_holds(self.wanted)
        self._synced = True
        return cost

    def ensure_synced(self) -> None:
        if not self._synced:
            self.first_sync()

    def commit_one_line(self) -> tuple[str, Json]:
        """Returns the commit and the object that it changes. Kinds and files take turns."""
        revision = next(self._revisions)
        index = revision * (workload.PER_FILE + 1) % self.size
        workload.settings_of(self.objects[index])["revision"] = f"r{revision}"
        name = list(self._files)[index // workload.PER_FILE]
        return self.repository.commit({name: self._files[name]}), self.objects[index]
