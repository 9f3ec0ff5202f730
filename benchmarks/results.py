"""What an experiment yields."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from gitopsd.sandbox.audit import Request


class Unverified(Exception):
    """The work that was timed did not happen, so its figures mean nothing."""


def verify(holds: object, otherwise: str) -> None:
    if not holds:
        raise Unverified(otherwise)


@dataclass
class Sample:
    """The cost of one piece of work. CPU times are in seconds."""

    seconds: float = 0
    cpu: float = 0
    apiserver_cpu: float = 0
    etcd_cpu: float = 0
    peak_mb: float = 0
    requests: list[Request] = field(default_factory=list)

    @property
    def server_cpu(self) -> float:
        return self.apiserver_cpu + self.etcd_cpu


@dataclass(frozen=True)
class Figure:
    """Samples of something of which less is better, to compare between commits."""

    name: str
    values: Sequence[float]
    unit: str
    resolution: float = 0
    """A smaller difference cannot be measured."""

    @property
    def median(self) -> float:
        return median(self.values)


@dataclass(frozen=True)
class Line:
    work: str
    size: int | None
    target: str
    measured: str
    met: bool | None
    """None where this size has no target."""
    limit: str = ""
    figures: dict[str, Any] = field(default_factory=dict)
    growing: tuple[float, str] | None = None
    """A figure, with its unit, that must grow no faster than the input."""
    verified: bool = True
    compared: Sequence[Figure] = ()

    @property
    def comparable(self) -> Sequence[Figure]:
        """`compared`, or else the seconds of the samples in `figures["gitopsd"]`."""
        seconds = [sample.seconds for sample in self.figures.get("gitopsd", ())]
        return self.compared or ([Figure("", seconds, "s")] if seconds else [])


def middle(samples: Iterable[Sample], figure: str = "seconds") -> float:
    return float(median(getattr(sample, figure) for sample in samples))


def percentile(values: Sequence[float], percent: int) -> float:
    """By nearest rank, so it is a value that was measured."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def tally(requests: Iterable[Request]) -> dict[str, int]:
    names = (
        f"{'dry-run' if request.dry_run else request.verb} {request.resource or 'discovery'}"
        for request in requests
    )
    return dict(Counter(names).most_common())


def costs(samples: Sequence[Sample], client: str = "gitopsd") -> str:
    """Who spent the time. The server's share is the floor for any client."""
    own, apiserver, etcd = (middle(samples, f) for f in ("cpu", "apiserver_cpu", "etcd_cpu"))
    requests = median(len(sample.requests) for sample in samples)
    return (
        f"CPU: {client} {own:.2f} s, API server {apiserver:.2f} s, etcd {etcd:.2f} s; "
        f"{requests:,.0f} requests"
    )


def beside_kubectl(work: str, size: int, ours: Sequence[Sample], theirs: Sequence[Sample]) -> Line:
    """With no target yet. `theirs` is empty where kubectl was left out."""
    seconds = middle(ours)
    if not theirs:
        return Line(work, size, "", f"{seconds:.2f} s", None, costs(ours), {"gitopsd": ours})
    kubectl = middle(theirs)
    measured = f"{kubectl / seconds:.2f}x: {seconds:.2f} s, kubectl {kubectl:.2f} s"
    figures = {"ratio": kubectl / seconds, "gitopsd": ours, "kubectl": theirs}
    limit = f"{costs(ours)}\n{costs(theirs, 'kubectl')}"
    return Line(work, size, "", measured, None, limit, figures)
