"""Prints the entry of a new operator release, from its published Helm chart.

    python scripts/release_entry.py gpu-operator-v26.7.1.tgz

The entry has what differs from the release before it. What the operator does differently is in
its source, not in the chart: docs/architecture.md says what to read.
"""

import sys
import tarfile
from collections.abc import Sequence
from pathlib import Path
from pprint import pformat
from typing import Any

import yaml

from gitopsd.model.fields.paths import FieldPath, dig, leaves, starts_with
from gitopsd.model.record import Json
from gitopsd.providers.amd.chart import mapping as amd
from gitopsd.providers.amd.chart.rendering import AmdChart
from gitopsd.providers.charts import Chart
from gitopsd.providers.charts.template import Field
from gitopsd.providers.nvidia.chart import mapping as nvidia
from gitopsd.providers.nvidia.chart.rendering import NvidiaChart
from gitopsd.providers.nvidia.releases import RELEASES
from gitopsd.providers.versions import numbers

_SWITCHES = (("clusterPolicy", "deployCR"),)


def read(chart: Path, name: str) -> Json:
    """A YAML file of a chart's folder or archive."""
    if chart.is_dir():
        return dict(yaml.safe_load((chart / name).read_bytes()))
    with tarfile.open(chart) as archive:
        member = next(each for each in archive if each.name.partition("/")[2] == name)
        return dict(yaml.safe_load(archive.extractfile(member) or b""))


def changes(ours: Json, theirs: Json, table: Sequence[Field]) -> dict[FieldPath, Any]:
    """The values that differ and can reach an object. None for one that is gone."""

    def counts(path: FieldPath, value: Any) -> bool:
        reading = [field for field in table if starts_with(path, field.source)]
        written = any(value or field.always or path != field.source for field in reading)
        return written or path in _SWITCHES

    old, new = dict(leaves(ours)), dict(leaves(theirs))
    gone = {path: None for path in old if dig(theirs, *path) is None}
    differing = {p: v for p, v in new.items() if v != old.get(p) and (p in old or counts(p, v))}
    return gone | differing


def nested(flat: dict[FieldPath, Any], ours: Json, theirs: Json) -> Json:
    """As a merge patch, which removes a map that is gone as a whole."""
    patch: Json = {}
    for path, value in flat.items():
        missing = (path[:n] for n in range(1, len(path)) if not dig(theirs, *path[:n]))
        *parents, key = next(missing, path)
        if value is not None or dig(ours, *path) is not None:
            place = patch
            for step in parents:
                place = place.setdefault(str(step), {})
            place[str(key)] = value
    return patch


def entry(chart: Path) -> str:
    about, theirs = read(chart, "Chart.yaml"), read(chart, "values.yaml")
    version = "v" + about["version"].removeprefix("v")
    vendor: Chart = NvidiaChart() if about["name"] == nvidia.NAME else AmdChart()
    earlier = [known for known in vendor.releases.versions if numbers(known) < numbers(version)]
    if not earlier:
        sys.exit(f"{chart}: {version} is not after {vendor.releases.oldest.version}.")
    arguments: list[Any] = [version]
    if isinstance(vendor, NvidiaChart):
        ours = vendor.defaults(earlier[-1])
        flat = changes(ours, theirs, [*nvidia.POLICY, *nvidia.POOL])
        tags = {
            dig(theirs, *path[:-1], "image"): tag
            for path, tag in leaves(theirs)
            if path in flat and path[-1] == "version" and tag
        }
        known = RELEASES.closest(earlier[-1]).tags
        arguments.append({image: tag for image, tag in tags.items() if known.get(image) != tag})
        rest = {path: value for path, value in flat.items() if path[-1] != "version"}
        patch = nested(rest, ours, theirs)
    else:
        ours, theirs = (
            yaml.safe_load(yaml.safe_dump(values).replace(f":{tag}", ":{version}"))
            for values, tag in ((vendor.defaults(earlier[-1]), earlier[-1]), (theirs, version))
        )
        patch = dig(nested(changes(ours, theirs, amd.DEVICE_CONFIG), ours, theirs), *amd.ROOT)
    arguments += [patch] if patch else []
    texts = (pformat(argument, sort_dicts=False, width=1000) for argument in arguments)
    return f"{_name(version)} = {_name(earlier[-1])}.then({', '.join(texts)})"


def _name(version: str) -> str:
    return "_" + version.upper().replace(".", "_")


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1]).exists():
        sys.exit(__doc__)
    print(entry(Path(sys.argv[1])))
