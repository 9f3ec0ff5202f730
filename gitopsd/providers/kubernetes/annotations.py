"""gitopsd's own annotations. One that is misspelt protects nothing, so it is an error."""

from difflib import get_close_matches

from gitopsd.model.objects import ADOPT_ANNOTATION, GROUP, PRUNE_ANNOTATION, Kind
from gitopsd.model.record import Json
from gitopsd.model.schema.mismatches import Mismatches

_SWITCHES = (ADOPT_ANNOTATION, PRUNE_ANNOTATION)
_CODE = "manifest/bad-annotation"


def check_annotations(found: Mismatches, kind: Kind, metadata: Json) -> None:
    """Passes over values of the wrong type, which a schema reports."""
    for section in ("annotations", "labels"):
        marks = metadata.get(section)
        for key, value in marks.items() if isinstance(marks, dict) else ():
            path = ("metadata", section, key)
            if section == "annotations" and key in _SWITCHES:
                if isinstance(value, str) and value not in ("true", "false"):
                    hint = 'Only "true" and "false" count, in lower case and in quotes.'
                    found.add(_CODE, path, f"is {found.shown(value)}", hint)
            elif meant := _meant(str(key)):
                hint = f"Did you mean the annotation {meant}?"
                found.add(_CODE, path, "means nothing to gitopsd", hint)
            elif section == "annotations" and _is_ours(str(key)) and kind.group != GROUP:
                hint = f"Its annotations are {' and '.join(_SWITCHES)}."
                found.add(_CODE, path, "means nothing to gitopsd", hint)


def _is_ours(key: str) -> bool:
    return key.lower().startswith(f"{GROUP}/")


def _meant(key: str) -> str | None:
    near = get_close_matches(key.lower(), _SWITCHES, 1, 0.85) if key[:1] in ("g", "G") else []
    return next(iter(near), None)
