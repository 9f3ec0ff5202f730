"""Whether a trusted key signed a commit. ssh-keygen and gpg do the checking, as they do for Git."""

import re
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from gitopsd import programs
from gitopsd.model.findings import Failure, Finding, failure

_SECONDS = 20
_OUTPUT_BYTES = 2**20
_PACKAGES = {"ssh-keygen": "openssh-client", "gpg": "gpg"}
_BARE_KEY = re.compile(r"^(?=[ \t]*(?:sk-)?(?:ssh|ecdsa)-\S+[ \t]+AAAA)", re.MULTILINE)
_GPG_FAULTS = {
    "BADSIG": "does not match its signature",
    "REVKEYSIG": "is signed by the revoked OpenPGP key {key}",
    "EXPKEYSIG": "is signed by the expired OpenPGP key {key}",
    "EXPSIG": "has an expired signature",
    "NO_PUBKEY": "is signed by the OpenPGP key {key}, which is not trusted",
}


class Signers(NamedTuple):
    """The trusted keys of one Secret."""

    ssh: str
    """In the format of Git's `gpg.ssh.allowedSignersFile`."""
    openpgp: tuple[bytes, ...]

    @classmethod
    def of(cls, name: str, secret: Mapping[str, bytes]) -> "Signers":
        """`*.sshpub` and `*.asc` are Flux's key names."""
        lists = [secret[key] for key in secret if key.endswith(("allowed_signers", ".sshpub"))]
        lines = [line for one in lists for line in one.decode("utf-8-sig", "replace").splitlines()]
        openpgp = tuple(secret[key] for key in secret if key.endswith(".asc"))
        if not lines and not openpgp:
            hint = "Put SSH keys under `allowed_signers`, or OpenPGP keys under NAME.asc."
            raise failure("sync/bad-secret", f"Secret {name} holds no signer's key", hint)
        # Git does not compare the principal with the committer, so a key needs none.
        return cls(_BARE_KEY.sub("* ", "\n".join(lines)) + "\n", openpgp)


@lru_cache(maxsize=256)
def refusal(commit: str, signature: tuple[bytes, bytes] | None, signers: Signers) -> Finding | None:
    """Why the commit is not trusted, if it is not. Raises where that cannot be told."""
    if signature is None:
        hint = "Push a signed commit on top (`git commit -S`). A host's rebase drops signatures."
        message = f"commit {commit[:8]} is not signed"
        return Finding(code="sync/unsigned", message=message, hint=hint)
    armored, payload = signature
    check = _CHECKS.get(armored.partition(b"\n")[0].strip())
    fault = "has a signature that is neither SSH nor OpenPGP"
    if check:
        with tempfile.TemporaryDirectory(prefix="gitopsd-") as folder:
            Path(folder, "signature").write_bytes(armored)
            fault = check(Path(folder), payload, signers)
    hint = (
        "Find out who pushed it. Push a commit signed with a trusted key on top, or add this "
        "key to the Secret that source.verify names."
    )
    message = f"commit {commit[:8]} {fault}"
    return Finding(code="sync/untrusted", message=message, hint=hint) if fault else None


def _ssh_fault(folder: Path, payload: bytes, signers: Signers) -> str:
    def keygen(*arguments: str) -> programs.Finished:
        return _run("ssh-keygen", ["-Y", *arguments, "-s", "signature"], folder, payload)

    (folder / "signers").write_text(signers.ssh, encoding="utf-8")
    found = keygen("find-principals", "-f", "signers")
    principals = found.output.decode(errors="replace").splitlines() if found.status == 0 else []
    for principal in principals:
        if keygen("verify", "-n", "git", "-f", "signers", "-I", principal).status == 0:
            return ""
    # This accepts any key, and only serves to word the refusal.
    checked = keygen("check-novalidate", "-n", "git")
    if checked.status:
        return f"does not match its signature ({_last_line(checked)})"
    key = checked.output.decode(errors="replace").split()[-1]
    return f"is signed by the SSH key {key}, which is not trusted"


def _openpgp_fault(folder: Path, payload: bytes, signers: Signers) -> str:
    def gpg(*arguments: str, stdin: bytes) -> programs.Finished:
        offline = ("--batch", "--no-autostart", "--no-auto-key-retrieve", "--status-fd=1")
        return _run("gpg", [f"--homedir={folder}", *offline, *arguments], folder, stdin)

    for key in signers.openpgp:
        gpg("--import", stdin=key)
    checked = gpg("--trust-model=always", "--verify", "signature", "-", stdin=payload)
    rows = (line.split() for line in checked.output.decode(errors="replace").split("\n"))
    said = {row[1]: row[2] for row in rows if len(row) > 2}
    # gpg exits 0 for an expired or revoked key.
    if word := next((word for word in _GPG_FAULTS if word in said), None):
        return _GPG_FAULTS[word].format(key=said[word])
    if checked.status == 0 and "GOODSIG" in said:
        return ""
    return f"has a signature that gpg rejects ({_last_line(checked)})"


_CHECKS: Mapping[bytes, Callable[[Path, bytes, Signers], str]] = {
    b"-----BEGIN SSH SIGNATURE-----": _ssh_fault,
    b"-----BEGIN PGP SIGNATURE-----": _openpgp_fault,
}


def _run(name: str, arguments: Sequence[str], folder: Path, stdin: bytes) -> programs.Finished:
    program = programs.find(name)
    if program is None:
        raise _no_verifier(name, "is not installed")
    try:
        return programs.run(
            [program, *arguments],
            folder=folder,
            env={"HOME": str(folder)},
            seconds=_SECONDS,
            output_bytes=_OUTPUT_BYTES,
            stdin=stdin,
        )
    except (OSError, subprocess.TimeoutExpired, programs.TooMuchOutput) as error:
        raise _no_verifier(name, f"did not finish ({type(error).__name__})") from None


def _last_line(finished: programs.Finished) -> str:
    return finished.complaint.strip().rpartition("\n")[2][:200]


def _no_verifier(name: str, problem: str) -> Failure:
    message = f"the commit's signature cannot be checked: {name} {problem}"
    hint = f"Debian and Ubuntu have it in the package {_PACKAGES[name]}."
    return failure("source/no-verifier", message, hint, transient=True)
