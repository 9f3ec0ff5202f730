"""Running sops, through pipes."""

import os
import subprocess
import tempfile
from pathlib import Path

import yaml

from gitopsd import programs
from gitopsd.intent.sops.formats import Encrypted
from gitopsd.intent.sops.keys import Keys
from gitopsd.model.findings import failure
from gitopsd.parsing import limits
from gitopsd.parsing.refusal import Refusal, refusal

_SECONDS = 60
_IN_MEMORY = "/dev/shm"
_NO_KEY_FITS = 128
_ALTERED = (24, 25, 51, 52)


def decrypt(file: Encrypted, keys: Keys) -> bytes:
    """Raises Refusal for a bad file or key, in our own words: those of sops may quote a value."""
    program = programs.find("sops")
    if program is None:
        message = "this file needs sops, which is not on PATH"
        raise refusal("intent/decryption", message, programs.how_to_install("sops"), file.path)
    try:
        content = file.offline()
    except (ValueError, RecursionError, yaml.YAMLError):
        raise _refused(file, keys, 1) from None
    types = ("--input-type", file.format, "--output-type", file.format)
    try:
        done = _run([program, "--config", os.devnull, "decrypt", *types], content, keys)
    except (OSError, subprocess.TimeoutExpired, programs.TooMuchOutput) as error:
        message = f"sops did not finish with {file.path} ({type(error).__name__})"
        raise failure("intent/decryption", message, "Check the program.", transient=True) from None
    if done.status:
        raise _refused(file, keys, done.status)
    return done.output


def _run(command: list[str], content: bytes, keys: Keys) -> programs.Finished:
    """sops reads an OpenPGP key only from a file, which on Linux stays in memory."""
    parent = _IN_MEMORY if os.access(_IN_MEMORY, os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="gitopsd-sops-", dir=parent) as home:
        Path(home, "secring.gpg").write_bytes(keys.secring)
        own = {} if "HOME" in keys.variables else {"HOME": home, "GNUPGHOME": home}
        return programs.run(
            command,
            folder=Path(home),
            env={**own, **keys.variables},
            seconds=_SECONDS,
            output_bytes=limits.FILE_BYTES,
            stdin=content,
        )


def _refused(file: Encrypted, keys: Keys, status: int) -> Refusal:
    if status == _NO_KEY_FITS:
        why = f"no key in {keys.origin} fits it"
        hint = "Give the key of one of its age or OpenPGP recipients, or run `sops updatekeys`."
    elif status in _ALTERED:
        why = "it was changed after it was encrypted"
        hint = (
            "Restore it, and edit it only with `sops edit`. Unlike Flux, gitopsd checks the MAC, "
            "which covers the plain fields too."
        )
    else:
        why = "it is damaged, or is in a format other than YAML, JSON, dotenv and binary"
        hint = "Run `sops decrypt` on it to see the cause."
    return refusal("intent/decryption", f"SOPS cannot decrypt this file: {why}", hint, file.path)
