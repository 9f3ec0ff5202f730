"""The admission policy by which the API server vouches for who asked for an Operation."""

from gitopsd.model.objects import GROUP
from gitopsd.model.record import Json

_NAME = f"requester.{GROUP}"


def requester_policy() -> list[Json]:
    """The policy and its binding. CREATE is enough, as the CRD makes the spec immutable."""
    creating_operations = {
        "apiGroups": [GROUP],
        "apiVersions": ["*"],
        "operations": ["CREATE"],
        "resources": ["operations"],
    }
    requester_is_caller = {
        "expression": "object.spec.by == request.userInfo.username",
        "messageExpression": "'spec.by must be your user name, ' + request.userInfo.username",
        "reason": "Forbidden",
    }
    policy = {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [creating_operations]},
        "validations": [requester_is_caller],
    }
    binding = {"policyName": _NAME, "validationActions": ["Deny"]}
    return [
        _manifest("ValidatingAdmissionPolicy", policy),
        _manifest("ValidatingAdmissionPolicyBinding", binding),
    ]


def _manifest(kind: str, spec: Json) -> Json:
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": kind,
        "metadata": {"name": _NAME},
        "spec": spec,
    }
