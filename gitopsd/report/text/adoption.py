"""What `adopt` edited, and what it left."""

from collections.abc import Collection, Iterator, Sequence

from gitopsd.model.findings import Finding
from gitopsd.report import words
from gitopsd.report.text.findings import findings
from gitopsd.report.text.layout import Line, command, line, marked, sections

_CREATED, _EDITED = ("+ created ", "green"), ("~ edited ", "yellow")


def adopted(
    files: Sequence[str],
    new: Collection[str],
    skipped: Sequence[Finding],
    cautions: Sequence[Finding],
) -> Iterator[Line]:
    """Shows no diff of its own: the lines around an edit may be a Secret's."""
    left = f" {words.count(len(skipped), 'edit')} could not be adopted." if skipped else ""
    done = f"Edited {words.count(len(files), 'file')}." if files else "No file was edited."
    review = "git status --short && git diff" if new else "git diff"
    return sections(
        [line((file, "bold"), lead=_CREATED if file in new else _EDITED) for file in files],
        findings([*skipped, *cautions]),
        [marked("warn" if skipped else "good", done + (left or " Nothing drifts." * (not files)))],
        command(review, "review it, then commit and push") if files else [],
    )
