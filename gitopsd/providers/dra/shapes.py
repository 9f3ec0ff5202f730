"""The fields of the driver's parameters, as JSON Schema so that editors can use them too."""

from gitopsd.model.record import Json
from gitopsd.providers.dra.release import INTERVALS, STRATEGIES


def _closed(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "additionalProperties": False}


_TEXT = {"type": "string"}
QUANTITY = {"type": ["string", "number"], "description": "An amount of memory, such as 10Gi."}
_STRATEGY = {"type": "string", "enum": list(STRATEGIES)}
_MPS = _closed(
    defaultActiveThreadPercentage={"type": "integer", "minimum": 0, "maximum": 100},
    defaultPinnedDeviceMemoryLimit=QUANTITY,
    defaultPerDevicePinnedMemoryLimit={"type": "object", "additionalProperties": QUANTITY},
    multiUser={"type": "boolean"},
)
GPU_SHARING = _closed(
    strategy=_STRATEGY,
    timeSlicingConfig=_closed(interval={"type": "string", "enum": list(INTERVALS)}),
    mpsConfig=_MPS,
)
_MIG_SHARING = _closed(strategy=_STRATEGY, mpsConfig=_MPS)

PARAMETERS = {
    "GpuConfig": _closed(apiVersion=_TEXT, kind=_TEXT, sharing=GPU_SHARING),
    "MigDeviceConfig": _closed(apiVersion=_TEXT, kind=_TEXT, sharing=_MIG_SHARING),
}
