"""The API server's refusals, translated once so that no HTTP library leaks upward."""

import json
import re
from typing import NamedTuple

from gitopsd.model.fields.paths import dig
from gitopsd.model.findings import Failure, Finding
from gitopsd.model.record import Json

MAY_PASS = "It may pass by itself; try again."
TOO_LARGE = "Move its bulk into a volume or an image, or split it."
_WEBHOOK_IS_DOWN = (
    "Bring the webhook back, or remove it. Where a commit repairs what serves it, "
    "push that change in a commit of its own first."
)

# Server-side apply answers a bad manifest with HTTP 500.
_BAD_MANIFEST = ("failed to create typed patch object", "failed to convert new object")
_IMMUTABLE = re.compile(
    r"is immutable|may not change once set|cannot change roleRef|updates to statefulset spec"
    r"|pod updates may not change|may not be changed in an update|updates to \w+ are forbidden"
)
_RBAC = re.compile(r'User "[^"]*" cannot \w+ (resource|path) "[^"]*".*')
# Built-in admission says only in words what it looked for. A name is the pattern's group.
_WANTING = {
    "ServiceAccount": re.compile(r'serviceaccount "([^"]+)" not found'),
    "PriorityClass": re.compile(r"no PriorityClass with name (\S+) was found"),
    "RuntimeClass": re.compile(r'RuntimeClass "([^"]+)" not found'),
    "ResourceQuota": re.compile(r"(?:exceeded|failed) quota: ([^,:]+)"),
    "LimitRange": re.compile(r"(?:imum \S+ usage|request ratio) per \w+ is()"),
    "StorageClass": re.compile(r"storageclass that provisions the pvc must support resize()"),
}
_IN_THE_WAY = {
    "Webhook": re.compile(r'(?:admission|failed calling) webhook "([^"]+)"'),
    "ValidatingAdmissionPolicy": re.compile(r"ValidatingAdmissionPolicy '([^']+)'"),
    "ValidatingAdmissionPolicyBinding": re.compile(r"Policy '[^']+' with binding '([^']+)'"),
}
_TOO_LARGE = re.compile(r"etcdserver: request is too large|trying to send message larger than max")
_ANONYMOUS = 'User "system:anonymous" cannot'
_HINTS = {
    401: ("cluster/unauthorized", "Log in again, or check the kubeconfig's credentials."),
    403: ("cluster/forbidden", "Grant that right, or act as a user who has it."),
}


class Cause(NamedTuple):
    field: str
    message: str


class Unreachable(Failure):
    def __init__(self, host: str, why: str) -> None:
        finding = Finding(
            code="cluster/unreachable",
            message=f"cannot reach the cluster at {host}: {why}",
            hint="Check that it is up, and that --kubeconfig and --context name the right one.",
        )
        super().__init__(finding, transient=True)


class ApiError(Failure):
    def __init__(self, status: int, body: Json, *, secret: bool = False) -> None:
        message = str(body.get("message") or f"the API server answered HTTP {status}")
        causes = [
            Cause(cause.get("field", ""), cause.get("message", ""))
            for cause in dig(body, "details", "causes", default=())
        ]
        if status == 403 and _ANONYMOUS in message:
            # The client sends no credentials when their plugin fails.
            status, message = 401, "the request carried no credentials"
        rbac = _RBAC.search(message) if status == 403 else None
        self.status = status
        self.reason: str = body.get("reason", "")
        self.subject: tuple[str, str] = (
            dig(body, "details", "kind", default=""),
            dig(body, "details", "name", default=""),
        )
        self.forbidden = rbac is not None
        self.by_admission = "admission webhook" in message or "AdmissionPolicy" in message
        self.wanting = [
            (kind, found[1])
            for kind, pattern in (_IN_THE_WAY | _WANTING if status == 403 else _IN_THE_WAY).items()
            if (found := pattern.search(message))
        ]
        """The kind and name of each object that the server missed, or that was in its way."""
        self.escalates = status == 403 and "attempting to grant RBAC permissions" in message
        self.webhook_is_down = "failed calling webhook" in message
        self.malformed = any(phrase in message for phrase in _BAD_MANIFEST) or (
            status == 400 and not self.by_admission
        )
        self.too_large = status == 413 or bool(_TOO_LARGE.search(message))
        self.taken = bool(causes) and all("already allocated" in c.message for c in causes)
        """Another object holds an address or a port that this one asks for."""
        # A status code alone would let a typo pass for an immutable field, and delete an object.
        self.immutable = (
            status == 422
            and not self.by_admission
            and any(_IMMUTABLE.search(cause.message) for cause in causes)
        )
        if secret and status != 404:
            causes = [Cause(cause.field, "is refused") for cause in causes]
            withheld = "the server's words are withheld, since they may quote the Secret"
            message = rbac[0] if rbac else f"HTTP {status} {self.reason} ({withheld})"
        self.message, self.causes = message, causes
        transient = status in (408, 409, 410, 429) or (
            status >= 500 and not (self.malformed or self.too_large)
        )
        hint = MAY_PASS if transient else TOO_LARGE if self.too_large else ""
        hint = _WEBHOOK_IS_DOWN if self.webhook_is_down else hint
        code, hint = _HINTS[status] if rbac or status == 401 else ("cluster/refused", hint)
        super().__init__(Finding(code=code, message=message, hint=hint), transient=transient)

    @classmethod
    def parse(cls, status: int, data: bytes, *, secret: bool = False) -> "ApiError":
        try:
            body = json.loads(data)
        except ValueError:
            body = None
        return cls(status, body if isinstance(body, dict) else {}, secret=secret)

    @property
    def absent(self) -> bool:
        """The object is not there. A bare 404 says only that its kind is not served just now."""
        return self.status == 404 and bool(self.subject[1])


class NotServed(Failure):
    def __init__(self, what: str) -> None:
        message = f"the cluster does not serve {what}"
        hint = "Install its CustomResourceDefinition."
        super().__init__(Finding(code="cluster/not-served", message=message, hint=hint))
