"""What `adopt` edited, and what it left."""

from collections.abc import Iterator, Sequence

from gitopsd.model.findings import Finding
from gitopsd.report import words
from gitopsd.report.text.findings import findings
from gitopsd.report.text.layout import Line, command, line, marked, sections


def adopted(files: Sequence[str], skipped: Sequence[Finding]) -> Iterator[Line]:
    """Shows no diff of its own: the lines around an edit may be a Secret's."""
    left = f" {words.count(len(skipped), 'edit')} could not be adopted." if skipped else ""
    done = f"Edited {words.count(len(files), 'file')}." if files else "No file was edited."
    return sections(
        [line((file, "bold"), lead=("~ edited ", "yellow")) for file in files],
        findings(skipped),
        [marked("warn" if skipped else "good", done + (left or " Nothing drifts." * (not files)))],
        command("git diff", "review it, then commit and push") if files else [],
    )
