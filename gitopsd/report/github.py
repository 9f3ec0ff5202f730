"""Findings as GitHub Actions workflow commands, which show as annotations on a pull request."""

from gitopsd.model.findings import Finding
from gitopsd.report import escape


def annotation(found: Finding) -> str:
    """GitHub places it by a path from the repository's root, which is what a finding has."""
    properties = {"file": found.file, "line": found.file and found.line, "title": found.code}
    listed = ",".join(
        f"{name}={escape.github_property(str(value))}"
        for name, value in properties.items()
        if value
    )
    message = "\n".join(filter(None, (found.message, found.hint)))
    return f"::{found.severity} {listed}::{escape.github_message(message)}"
