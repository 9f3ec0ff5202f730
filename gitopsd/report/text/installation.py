"""What `init` made."""

from collections.abc import Iterator, Sequence

from gitopsd.model.objects import ObjectRef
from gitopsd.model.resources import Sync
from gitopsd.report import advice
from gitopsd.report.text.layout import Line, command, marked, sections, table

_STYLES = {"created": "green", "configured": "yellow", "unchanged": "dim"}


def installed(sync: Sync, written: Sequence[tuple[ObjectRef, str]]) -> Iterator[Line]:
    source = sync.spec.source
    folder = f"the folder {source.path} of " if source.path else ""
    ref = source.ref or "the default branch"
    follows = f"{sync.name} follows {folder}{source.url} at {ref}, with policy {sync.spec.policy}."
    news = [(made, how) for made, how in written if how != "unchanged" or made.kind == "Sync"]
    return sections(
        table(((how, _STYLES[how]), str(made)) for made, how in news),
        [marked("good", follows)],
        command(advice.command(sync, "sync"), "apply it now; a controller does so by itself"),
    )
