"""Intent that cannot be read any further."""

from gitopsd.model.findings import Finding


class Refusal(Exception):
    """The loader turns it into findings. It is no Failure, so that a snapshot's passes through."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__("; ".join(map(str, findings)))
        self.findings = findings


def refusal(code: str, message: str, hint: str, file: str = "", line: int | None = None) -> Refusal:
    return Refusal(Finding(code=code, message=message, hint=hint, file=file or None, line=line))
