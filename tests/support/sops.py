"""Files that the real sops has encrypted, for two keys that guard nothing."""

import subprocess

import yaml

RECIPIENT = "age1h3rtvad66tgvl8qxtaqevw6ehsx9y0lwxyxxajgg8gp9mfvt2aks297p9x"
IDENTITY = "AGE-SECRET-KEY-1RVHRV2MQ7X2E2KHZSYKG7GT0UEN988RXL5URUY0GR4Y2WGC7UXTSR6323P"
OTHER_IDENTITY = "AGE-SECRET-KEY-1K0DDQ9AQFVY6PJA3DET40FMJ2XUGWZNHUZ8A7DAPYSL3EC3K2C9QJHX9M9"
VALUES_ONLY = ("--encrypted-regex", "^(data|stringData)$")


def encrypt(content, *options, type="yaml", to=("--age", RECIPIENT)):
    if not isinstance(content, str | bytes):
        options = options or VALUES_ONLY
        content = yaml.safe_dump_all(content if isinstance(content, list) else [content])
    command = ["sops", "encrypt", *to, *options, "--filename-override", f"file.{type}"]
    stdin = content.encode() if isinstance(content, str) else content
    return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout.decode()
