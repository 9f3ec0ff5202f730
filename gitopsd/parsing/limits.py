"""How much intent is read before it is refused. docs/intent.md lists these."""

from gitopsd.model.objects import MOST_OBJECTS
from gitopsd.parsing.refusal import Refusal, refusal

MIB = 2**20

FILE_BYTES = 16 * MIB
TOTAL_BYTES = 64 * MIB
FILE_VALUES = 1_000_000
TOTAL_VALUES = 3_000_000
NESTING = 100
ALIAS_VALUES = 200_000
"""What a file's aliases may expand to. Every 100 characters of text count as a value."""
RESPELLED = 30_000
"""Scalars such as `1.10` and `yes`. Each keeps its path and its text, and may get a warning."""
INCLUDE_DEPTH = 16
LAYERS = 200
ENTRIES = 50_000
OBJECTS = MOST_OBJECTS
FINDINGS = 1_000
FINDINGS_PER_FILE = 100
APPS = 10_000
KUSTOMIZATIONS = 1_000
KUSTOMIZE_SECONDS = 120
HELM_SECONDS = 60
HELM_MEMORY = 768 * MIB
CHART_BYTES = 64 * MIB
"""Unpacked, with its subcharts."""
CHART_FILES = 10_000


def exceeded(message: str, hint: str, file: str = "", line: int | None = None) -> Refusal:
    return refusal("intent/limit", message, hint, file, line)


def too_many_objects(file: str) -> Refusal:
    message = f"the intent holds more than the limit of {OBJECTS:,} objects"
    return exceeded(message, "Split it into folders, each with a Sync of its own.", file)


def too_many_values(file: str) -> Refusal:
    return exceeded(
        f"the file holds more than the limit of {FILE_VALUES:,} values", "Split the file.", file
    )


def too_deep(file: str, line: int) -> Refusal:
    message = f"values are nested deeper than the limit of {NESTING} levels"
    return exceeded(message, "Flatten them, or store the data as one string.", file, line)


def check_file_size(file: str, size: int) -> None:
    if size > FILE_BYTES:
        message = f"the file is larger than the limit of {FILE_BYTES // MIB} MiB"
        raise exceeded(message, "Split it, or move it out of the synced folder.", file)


def check_respelled(file: str, count: int) -> None:
    if count > RESPELLED:
        message = f"YAML respells more than the limit of {RESPELLED:,} values, such as 1.10 or yes"
        raise exceeded(message, "Quote those that are text, and write the rest as in JSON.", file)


def check_totals(file: str, size: int, values: int = 0) -> None:
    hint = "Split it into folders, each with a Sync of its own."
    if size > TOTAL_BYTES:
        message = f"the intent is larger than the limit of {TOTAL_BYTES // MIB} MiB"
        raise exceeded(message, hint, file)
    if values > TOTAL_VALUES:
        message = f"the intent holds more than the limit of {TOTAL_VALUES:,} values"
        raise exceeded(message, hint, file)
