"""The keys that sops is given: a Sync's own, or those in SOPS's variables."""

import base64
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from gitopsd.intent.sops.formats import Encrypted
from gitopsd.model.findings import failure

_AGE_VARIABLES = (
    "SOPS_AGE_KEY",
    "SOPS_AGE_KEY_FILE",
    "SOPS_AGE_KEY_CMD",
    "SOPS_AGE_SSH_PRIVATE_KEY_FILE",
)
_OPENPGP_VARIABLES = ("GNUPGHOME", "SOPS_GPG_EXEC")
_BESIDE = ("PATH", "HOME", "GPG_TTY")
_IDENTITY = re.compile(r"\bAGE-SECRET-KEY-[0-9A-Z-]+")
_ARMOR = re.compile(r"BEGIN PGP PRIVATE KEY BLOCK-----\n(?:.+\n)*?\n((?:[\w+/][\w+/=]*\n)+)")


@dataclass(frozen=True)
class Keys:
    """All of the environment that sops sees, and an OpenPGP keyring."""

    origin: str
    """Where they come from, for a message."""
    variables: Mapping[str, str] = field(repr=False)
    secring: bytes = field(default=b"", repr=False)

    def are_for(self, file: Encrypted) -> bool:
        """GNUPGHOME is set for many reasons, and is no wrong key for a file that only age reads."""
        has_age = any(name in self.variables for name in _AGE_VARIABLES)
        return has_age or bool(self.secring) or b"BEGIN PGP MESSAGE" in file.content


def age_identities(text: str) -> list[str]:
    return _IDENTITY.findall(text)


def from_secret(name: str, secret: Mapping[str, bytes]) -> Keys:
    """Under Flux's key names."""

    def text(suffix: str) -> str:
        joined = b"\n".join(value for key, value in secret.items() if key.endswith(suffix))
        return "".join(f"{line.strip()}\n" for line in joined.decode(errors="replace").splitlines())

    identities = "\n".join(age_identities(text(".agekey")))
    try:
        secring = b"".join(map(base64.b64decode, _ARMOR.findall(text(".asc"))))
    except ValueError:
        secring = b""
    if not identities and not secring:
        hint = "Put age identities under NAME.agekey, or a private OpenPGP key under NAME.asc."
        raise failure("sync/bad-secret", f"Secret {name} holds no key for SOPS", hint)
    return Keys(f"Secret {name}", {"SOPS_AGE_KEY": identities} if identities else {}, secring)


def from_environment() -> Keys | None:
    given = {name: os.environ.get(name, "") for name in (*_AGE_VARIABLES, *_OPENPGP_VARIABLES)}
    # sops runs in another folder.
    variables = {
        name: os.path.abspath(value) if name.endswith(("_FILE", "HOME")) else value  # noqa: PTH100
        for name, value in given.items()
        if value
    }
    beside = {name: os.environ[name] for name in _BESIDE if name in os.environ}
    return Keys(", ".join(variables), variables | beside) if variables else None
