"""The API server's refusal of an object, as a typed error with the line that caused it."""

import re

from gitopsd.cluster.errors import ApiError
from gitopsd.model.desired import Desired, DesiredSet
from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.findings import Finding, errors
from gitopsd.model.objects import ObjectId, ObjectRef
from gitopsd.planning.errors import ErrorKind, Need, ObjectError
from gitopsd.planning.wanted import Wanted
from gitopsd.providers import pipeline
from gitopsd.providers.context import Context
from gitopsd.providers.registry import BY_KIND

_LONGEST = 600
_UNKNOWN = re.compile(r'(\.\S+): field not declared in schema|unknown field "([^"]+)"')
_MISTYPED = re.compile(r"(\.\S+): (expected \w+)")
_STEP = re.compile(r'\[(\d+)\]|\[name="([^"]*)"\]|\[[^\]]*\]|([^.\[]+)')


def classify_error(refusal: ApiError, wanted: Wanted) -> ObjectError:
    return ObjectError(_kind(refusal), tuple(explain(refusal, wanted)), _needs(refusal, wanted))


def classify_unplaced(refusal: ApiError, ref: ObjectRef) -> ObjectError:
    """For an object that is in no file, such as one that has left Git."""
    needs = tuple(Need(*wanting) for wanting in refusal.wanting)
    return ObjectError(_kind(refusal), (explain_unplaced(refusal, ref),), needs)


def _kind(refusal: ApiError) -> ErrorKind:
    rows = (
        (refusal.transient, ErrorKind.TRANSIENT),
        (refusal.forbidden or refusal.escalates, ErrorKind.FORBIDDEN),
        (refusal.taken, ErrorKind.TAKEN),
        (refusal.status == 404, ErrorKind.MISSING_PREREQUISITE),
        (refusal.by_admission or refusal.status == 403, ErrorKind.ADMISSION),
    )
    return next((kind for matches, kind in rows if matches), ErrorKind.INVALID)


def _needs(refusal: ApiError, wanted: Wanted) -> tuple[Need, ...]:
    """An invalid object needs nothing: only its CRD can make it valid."""
    named = tuple(Need(*wanting) for wanting in refusal.wanting)
    if named and not refusal.by_admission:
        return named
    role = dig(wanted.desired.body, "roleRef", default={})
    if role and (refusal.escalates or (refusal.status == 404 and not _lacks_namespace(refusal))):
        return (Need(str(dig(role, "kind")), str(dig(role, "name"))),)
    # Pod Security, policies and webhooks go by the namespace's labels.
    if _lacks_namespace(refusal) or _kind(refusal) is ErrorKind.ADMISSION:
        return (*named, Need("Namespace", wanted.id.namespace)) if wanted.id.namespace else named
    return named


def _lacks_namespace(refusal: ApiError) -> bool:
    return refusal.status == 404 and refusal.subject[0] == "namespaces"


def explain(refusal: ApiError, wanted: Wanted) -> list[Finding]:
    desired, id = wanted.desired, wanted.id
    if _lacks_namespace(refusal):
        message = f"namespace {id.namespace} does not exist, and the intent does not create it"
        hint = "Add a Namespace manifest, or correct the name."
        return [desired.finding("cluster/no-namespace", ("metadata", "namespace"), message, hint)]
    invalid = (refusal.malformed or refusal.status == 422) and not refusal.by_admission
    if invalid and id.type in BY_KIND:
        # Our own schema words the same mistakes better, and finds them all at once.
        ours = errors(pipeline.schema_findings(DesiredSet([desired]), Context()))
        if ours:
            return ours
    if unknown := _UNKNOWN.search(refusal.message):
        field = (unknown[1] or unknown[2]).lstrip(".")
        message = f"the cluster's schema of {id.kind} has no field {field}"
        hint = "Correct the spelling or the indentation. If the field is new, upgrade the CRD."
        return [desired.finding("schema/unknown-field", _path(field, desired), message, hint)]
    if mistyped := _MISTYPED.search(refusal.message):
        path = _path(mistyped[1], desired)
        typed = desired.typed(path) or dig(desired.body, *path)
        quote = mistyped[2] == "expected string" and not isinstance(typed, dict | list)
        hint = f'Put it in quotes: "{typed}".' if quote else "Correct the value's type."
        message = f"{mistyped[1].lstrip('.')}: {mistyped[2]}"
        return [desired.finding("schema/wrong-type", path, message, hint)]
    if invalid and refusal.causes:
        return [
            desired.finding(
                "cluster/invalid",
                _path(cause.field, desired),
                f"{id} is invalid: {cause.field}: {_short(cause.message)}",
                "Correct the value.",
            )
            for cause in refusal.causes[:10]
        ]
    [general] = refusal.findings
    return [desired.finding(general.code, (), _refused(id, refusal), _hint(refusal))]


def explain_unplaced(refusal: ApiError, ref: ObjectRef, hint: str = "") -> Finding:
    [general] = refusal.findings
    message = _refused(ref.id, refusal)
    return Finding(code=general.code, message=message, hint=hint or _hint(refusal), object=ref)


def _refused(id: ObjectId, refusal: ApiError) -> str:
    return f"the cluster refuses {id}: {_short(refusal.message)}"


def _hint(refusal: ApiError) -> str:
    return refusal.findings[0].hint or "Change the manifest, or the policy that refuses it."


def _short(message: str) -> str:
    """Keeps both ends: the verdict on a Job comes after two kilobytes of its template."""
    half = _LONGEST // 2
    return message if len(message) <= _LONGEST else f"{message[:half]} … {message[-half:]}"


def _path(text: str, desired: Desired) -> FieldPath:
    """As much of the server's path as can be followed in the manifest."""
    path: FieldPath = ()
    for index, name, key in _STEP.findall(text):
        items = dig(desired.body, *path)
        step: str | int | None = int(index) if index else key or None
        if name and isinstance(items, list):
            step = next((i for i, item in enumerate(items) if dig(item, "name") == name), None)
        if step is None or dig(items, step) is None:
            break
        path = (*path, step)
    return path
