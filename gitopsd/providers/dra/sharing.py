"""The driver's verdict on one set of parameters, in the order in which it reaches it."""

import re
from collections.abc import Iterator
from typing import Any

from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.findings import suggest
from gitopsd.model.record import Json
from gitopsd.providers.dra.decoding import Fault, bytes_of, decoding_faults
from gitopsd.providers.dra.gates import Gates
from gitopsd.providers.dra.release import INTERVALS, SMALLEST_MEMORY_LIMIT, STRATEGIES

_STRATEGY = ("sharing", "strategy")
_SLICING = ("sharing", "timeSlicingConfig")
_MPS = ("sharing", "mpsConfig")
_UUID = re.compile(r"(GPU|MIG)-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_INDEX = re.compile(r"[+-]?[0-9]{1,18}")


def parameter_faults(parameters: Any, gates: Gates, devices: int | None) -> list[Fault]:
    """`devices` is how many the parameters apply to, where the claim says so."""
    if faults := list(decoding_faults(parameters)):
        return faults
    if parameters.get("sharing") is None:
        return []
    refusal = _strategy_fault(parameters, gates) or _settings_fault(parameters)
    return [refusal] if refusal else list(_pod_start_faults(parameters, gates, devices))


def _strategy_fault(parameters: Json, gates: Gates) -> Fault | None:
    strategy = dig(parameters, *_STRATEGY, default="")
    if strategy not in STRATEGIES:
        supported = f"supported GPU sharing strategies: {', '.join(STRATEGIES)}"
        message = f"unknown GPU sharing strategy: {strategy}, {supported}"
        hint = suggest(strategy, list(STRATEGIES))
        return Fault("dra/unknown-strategy", _STRATEGY, message, hint)
    gate = STRATEGIES[strategy].gate
    if gates.is_on(gate):
        return None
    message = (
        f'"{strategy}" is selected as the GPU sharing strategy, '
        f'but the "{gate}" feature gate is not enabled'
    )
    return Fault("dra/gate-off", _STRATEGY, message, f"Switch {gate} on in {gates.where}.")


def _settings_fault(parameters: Json) -> Fault | None:
    if dig(parameters, *_STRATEGY) == "MPS":
        return _percentage_fault(parameters)
    path = (*_SLICING, "interval")
    interval = dig(parameters, *path)
    if dig(parameters, *_SLICING) is None or interval in INTERVALS:
        return None
    supported = f"supported time-slice intervals: {', '.join(INTERVALS)}"
    message = f"unknown time-slice interval: {interval}, {supported}"
    if interval is None:
        message = "a timeSlicingConfig without an interval crashes the DRA driver's validator"
    return Fault("dra/interval", path, message, suggest(interval or "", INTERVALS))


def _percentage_fault(parameters: Json) -> Fault | None:
    path = (*_MPS, "defaultActiveThreadPercentage")
    percentage = dig(parameters, *path, default=0)
    if 0 <= percentage <= 100:
        return None
    bound = "negative" if percentage < 0 else "greater than 100"
    message = f"active thread percentage must not be {bound}"
    return Fault("dra/thread-percentage", path, message, "Use 0 to 100.")


def _pod_start_faults(parameters: Json, gates: Gates, devices: int | None) -> Iterator[Fault]:
    strategy = dig(parameters, *_STRATEGY)
    for other, (_, settings) in STRATEGIES.items():
        unused = other != strategy and dig(parameters, "sharing", settings) is not None
        if unused and parameters["kind"] == "GpuConfig":
            message = f"pods fail to start: {settings} cannot go with the strategy {strategy}"
            hint = f"Remove {settings}, or choose {other}."
            yield Fault("dra/other-strategy", ("sharing", settings), message, hint)
    if strategy == "MPS":
        yield from _shares_faults(gates)
        yield from _limit_faults(parameters, devices)


def _shares_faults(gates: Gates) -> Iterator[Fault]:
    if gates.is_on("ConsumableShares") and gates.consumable_shares is not False:
        yield Fault(
            "dra/consumable-shares",
            _STRATEGY,
            "pods that use MPS fail to start while the DRA driver runs with consumable shares",
            "Use TimeSlicing, or install the driver with consumableShares: disabled.",
            "error" if gates.consumable_shares else "warning",
        )


def _limit_faults(parameters: Json, devices: int | None) -> Iterator[Fault]:
    default = (*_MPS, "defaultPinnedDeviceMemoryLimit")
    if (limit := dig(parameters, *default)) is not None:
        yield from _too_low(default, limit)
    each = (*_MPS, "defaultPerDevicePinnedMemoryLimit")
    for key, limit in dig(parameters, *each, default={}).items():
        yield from _too_low((*each, key), limit or 0)
        if not _names_a_device(key, devices):
            last = f" (0 to {devices - 1})" if devices else ""
            message = f'pods fail to start: "{key}" is none of the claim\'s devices'
            hint = f"Use an index into the allocated devices{last}, or the UUID of one."
            yield Fault("dra/device-key", (*each, key), message, hint)


def _too_low(path: FieldPath, limit: Any) -> Iterator[Fault]:
    # Kubernetes rounds a fraction of a byte up.
    if (bytes_of(limit) or 0) <= SMALLEST_MEMORY_LIMIT - 1:
        message = f"pods fail to start: the memory limit {limit} is below 1Mi"
        yield Fault("dra/memory-limit", path, message, "Use at least 1Mi, as in 10Gi.")


def _names_a_device(key: str, devices: int | None) -> bool:
    if not _INDEX.fullmatch(key):
        return bool(_UUID.fullmatch(key))
    return int(key) >= 0 and (devices is None or int(key) < devices)
