"""The ConfigMaps that GPU resources name: as Git has them, else as the cluster does."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from gitopsd.model.desired import DesiredSet
from gitopsd.model.fields.paths import format_path
from gitopsd.model.live import Query, Unreadable
from gitopsd.model.objects import CONFIG_MAP, ObjectId
from gitopsd.model.record import Json
from gitopsd.providers.base import State
from gitopsd.providers.context import Context

M = TypeVar("M", bound=BaseModel)
Data = Mapping[str, str]

ADD_CONFIG = "Put that ConfigMap in Git, or plan against the cluster with the right to read it."
_DEEPEST = 30
_MOST_VALUES = 100_000


class Absent(Enum):
    MISSING = "it does not exist"
    UNSEEN = "it is not in Git, and no cluster shows it"


@dataclass(frozen=True)
class Configs:
    """The ConfigMaps on one side of a change."""

    bodies: Mapping[ObjectId, Json]
    context: Context
    deleted: frozenset[ObjectId] = frozenset()

    @classmethod
    def of(cls, objects: DesiredSet, context: Context) -> "Configs":
        return cls({each.id: each.body for each in objects.of_kind(CONFIG_MAP)}, context)

    @classmethod
    def around(cls, before: State, after: State, context: Context) -> tuple["Configs", "Configs"]:
        old, new = (
            {id: body for id, body in state.items() if id[:2] == CONFIG_MAP}
            for state in (before, after)
        )
        # Where the namespace is unknown and names repeat, the one that changes counts.
        order = sorted({*old, *new}, key=lambda id: (old.get(id) == new.get(id), id))
        old, new = ({id: side[id] for id in order if id in side} for side in (old, new))
        return cls(old, context), cls(new, context, frozenset(old.keys() - new.keys()))

    def id_of(self, name: str, namespace: str) -> ObjectId | None:
        """An empty namespace means any."""
        ids: Iterable[ObjectId] = (*self.bodies, *sorted(self.deleted))
        return next((id for id in ids if id.name == name and namespace in ("", id.namespace)), None)

    def data(self, name: str, namespace: str) -> Data | Absent:
        if id := self.id_of(name, namespace):
            return _data(self.bodies[id]) if id in self.bodies else Absent.MISSING
        # No object has another name, and it would break the field selector.
        if not (self.context.live and re.fullmatch(r"[a-z0-9.-]{1,253}", name)):
            return Absent.UNSEEN
        query = Query(CONFIG_MAP, _data, namespace, fields=f"metadata.name={name}")
        try:
            return next(iter(self.context.select(query)), Absent.MISSING)
        except Unreadable:
            return Absent.UNSEEN


def _data(body: Json) -> Data:
    data = body.get("data")
    return {key: str(text) for key, text in data.items()} if isinstance(data, dict) else {}


def parsed(model: type[M], text: str) -> M | str:
    """A YAML file in a ConfigMap, or what is wrong with it."""
    try:
        return _too_large(text) or model.model_validate(yaml.load(text, yaml.CSafeLoader) or {})
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        return f"line {line} does not parse: {error.problem}"
    except ValidationError as error:
        return first_problem(error)
    except (yaml.YAMLError, ValueError) as error:
        return f"it does not parse: {error}"


def first_problem(error: ValidationError) -> str:
    first = error.errors()[0]
    problem = first["msg"].removeprefix("Value error, ")
    if first["type"] == "model_type":
        problem = "Input should be a map"
    return f"{format_path(first['loc']) or 'the file'}: {problem[0].lower()}{problem[1:]}"


def _too_large(text: str) -> str:
    """Counts what aliases expand to, before anything is built."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    count = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = count - start
        if len(opened) > _DEEPEST or count > _MOST_VALUES:
            return f"it has more than {_MOST_VALUES:,} values or {_DEEPEST} levels"
    return ""
