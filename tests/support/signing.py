"""Makes a scratch repository sign its commits."""

import subprocess


def sign_with_ssh(repo, name="ops"):
    """Returns the public key that signs from now on."""
    key = repo.path / ".git" / f"{name}-key"
    if not key.exists():
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    repo.git("config", "gpg.format", "ssh")
    repo.git("config", "user.signingKey", str(key))
    repo.git("config", "commit.gpgSign", "true")
    return key.with_suffix(".pub").read_text().strip()
