"""The schemas of custom resources: ours of the GPU operators', or a user's own CRDs."""

from gitopsd.providers.schema.check import check_schemas
from gitopsd.providers.schema.editor import editor_schema
from gitopsd.providers.schema.known import gpu_crds, with_defaults

__all__ = ["check_schemas", "editor_schema", "gpu_crds", "with_defaults"]
