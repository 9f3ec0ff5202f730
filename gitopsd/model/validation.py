"""Pydantic's verdict on a piece of intent, as findings with a place and a fix."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from gitopsd.model.desired import Desired
from gitopsd.model.documents import Document
from gitopsd.model.findings import Finding
from gitopsd.model.paths import FieldPath, dig, format_path, merge_patch

M = TypeVar("M", bound=BaseModel)


def validate(
    model: type[M], subject: Document | Desired, path: FieldPath = ("spec",)
) -> tuple[M | None, list[Finding]]:
    """Reads the value at the path; an empty value counts as absent. None comes with errors."""
    try:
        return model.model_validate(merge_patch({}, dig(subject.body, *path, default={}))), []
    except ValidationError as error:
        places = (((*path, *detail["loc"]), detail["msg"]) for detail in error.errors())
        return None, [
            subject.finding("schema/invalid", at, f"{format_path(at)}: {problem}", "")
            for at, problem in places
        ]
