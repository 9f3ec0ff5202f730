"""The YAML parser's complaints, as findings. None quotes the file: it may hold a Secret."""

import re

from yaml import MarkedYAMLError, YAMLError

from gitopsd.model.findings import Finding
from gitopsd.parsing.passages import Passage

_TEMPLATE = re.compile(r"^(?:[^\"'#\n]*[:-])? *\{\{", re.MULTILINE)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_HINTS = {
    "mapping values are not allowed": 'Check the indentation, and quote a value that holds ": ".',
    "could not find expected ':'": 'Put ": " after the key, or indent the line if it is a value.',
    "cannot start any token": "Quote a value that starts with @, ` or %.",
    "escape": "Use single quotes, or double each backslash.",
    "hexdecimal": "Use single quotes, or double each backslash.",
    "quoted scalar": "Close the quote.",
    "flow": "Close the bracket, and put commas between the items.",
    "alias": "Quote a value that starts with *.",
    "anchor": "Quote a value that starts with &.",
    "tag": "Quote a value that starts with !.",
}


def syntax_finding(passage: Passage, error: YAMLError) -> Finding:
    if not isinstance(error, MarkedYAMLError) or error.problem_mark is None:
        control = _CONTROL.search(passage.text)
        line = passage.text.count("\n", 0, control.start() if control else 0)
        hint = "Delete it, or write it as an escape inside double quotes."
        return unreadable(passage, line, "the line holds a control character", hint)
    # The C parser's `problem` and `context` are fixed sentences.
    problem, context = error.problem or "", error.context or ""
    line = error.problem_mark.line
    if error.context_mark and _is_unclosed(problem, context):
        line = error.context_mark.line
    lines = passage.text.removesuffix("\n").split("\n")
    line = min(line, len(lines) - 1)
    if "\t" in lines[line][: len(lines[line]) - len(lines[line].lstrip())]:
        return unreadable(passage, line, "the line is indented with a tab", "Indent with spaces.")
    if "\xa0" in "".join(lines[max(line - 1, 0) : line + 1]):
        problem = "there is a non-breaking space on or above this line"
        return unreadable(passage, line, problem, "Type an ordinary space in its place.")
    if lines[line].startswith("```"):
        return unreadable(passage, line, "the line is a Markdown code fence", "Delete it.")
    said = f"{problem} {context}".strip()
    hints = (hint for symptom, hint in _HINTS.items() if symptom in said)
    return unreadable(passage, line, said, next(hints, "Line it up with the lines around it."))


def unreadable(passage: Passage, line: int, problem: str, hint: str) -> Finding:
    """`line` counts from 0 in the passage. A template on or next to it is the likelier cause."""
    nearby = "\n".join(passage.text.split("\n", line + 2)[max(line - 1, 0) : line + 2])
    if _TEMPLATE.search(nearby):
        return Finding(
            code="intent/template",
            message="this looks like a Helm or Go template, which gitopsd does not render",
            hint="Commit the output of `helm template --no-hooks`, or quote a value that "
            "starts with {{.",
            file=passage.file,
            line=passage.line + line,
        )
    return Finding(
        code="intent/syntax",
        message=f"invalid YAML: {problem}",
        hint=hint,
        file=passage.file,
        line=passage.line + line,
    )


def _is_unclosed(problem: str, context: str) -> bool:
    """Then the parser notices late, and the mistake lies where the construct began."""
    return "found unexpected" in problem or "simple key" in context or "flow" in context
