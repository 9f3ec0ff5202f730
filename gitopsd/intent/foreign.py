"""What a manifest asks of Helm, Argo CD or Flux, and a sync does not do."""

import re

from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import dig, scalars_of
from gitopsd.model.findings import Finding
from gitopsd.model.secrets import is_secret

HOOK = "intent/helm-hook"
FLUX_VARIABLE = "intent/flux-variable"
_HOOKS = {
    "helm.sh/hook": (
        "a Helm hook",
        "Remove it, or render the chart with `helm template --no-hooks`. A hook may delete "
        "CRDs, and all their objects with them.",
    ),
    "argocd.argoproj.io/hook": (
        "an Argo CD hook",
        "Remove it, or remove the annotation if it is safe to apply it now and keep it.",
    ),
}
_VARIABLE = re.compile(r"(?<!\$)\$\{[A-Za-z_]\w{0,100}(?::?[=-][^}]{0,100})?\}")
_SCRIPTS = frozenset({"command", "args"})


def hook_problem(document: Document) -> list[Finding]:
    annotations = document.body["metadata"].get("annotations")
    for key, (title, hint) in _HOOKS.items() if annotations else ():
        if dig(annotations, key) is not None:
            message = (
                f"{document.id} is {title} ({key}), which would be applied at once "
                "and not at its step of a release"
            )
            return [document.finding(HOOK, ("metadata", "annotations", key), message, hint)]
    return []


def is_substituted(document: Document) -> bool:
    """False where the object opts out of Flux's variables."""
    metadata, key = document.body["metadata"], "kustomize.toolkit.fluxcd.io/substitute"
    return all(dig(metadata, marks, key) != "disabled" for marks in ("labels", "annotations"))


def unset_variables(document: Document) -> list[Finding]:
    """A warning for the first. Commands and text of several lines have variables of their own."""
    if is_secret(document.body) or not is_substituted(document):
        return []
    for path, value in scalars_of(document.body):
        is_plain = isinstance(value, str) and "\n" not in value and _SCRIPTS.isdisjoint(path)
        if is_plain and (found := _VARIABLE.search(value)):
            message = f"{found[0]} looks like a Flux post-build variable, and is not substituted"
            hint = (
                "Write the value, in a layer for each cluster. If the text is meant as it is, "
                "annotate the object with kustomize.toolkit.fluxcd.io/substitute: disabled."
            )
            return [document.finding(FLUX_VARIABLE, path, message, hint, "warning")]
    return []
