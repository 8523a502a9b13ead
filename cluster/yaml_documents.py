"""YAML as Kubernetes reads it. An error never quotes the file, which may hold Secrets.

libyaml parses, as its port go-yaml does in Kubernetes. Values are built here, straight from its
events, since PyYAML's own loader has other scalars and no limits, and is several times slower.
"""

import re
from functools import cache
from typing import Any, NamedTuple

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from packbench.cluster.yaml_scalars import as_key, resolve, resolve_tagged, resolve_value
from packbench.core.errors import InputError, note, some_of
from packbench.formats.text import Source

MAX_DEPTH = 100
# How many values aliases may add to a file, beyond those that are written out.
MAX_ALIASED = 2_000_000
TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep."
_TOO_MANY = f"its aliases expand to over {MAX_ALIASED:,} values."
_MERGE = "<<"
# Stands for an anchor's value while that value is being read.
_UNFINISHED = object()
_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class InvalidYamlError(InputError):
    """The text is not YAML, as opposed to YAML that is past a limit."""


class _Extent(NamedTuple):
    """How many values a collection holds once its aliases are expanded, and how deep they lie."""

    values: int
    depth: int
    # Held so that its id is not used again.
    collection: object = None


def load_yaml(source: Source) -> list[Any]:
    """Parse any number of YAML documents."""
    try:
        return _Builder(source).documents()
    except yaml.MarkedYAMLError as error:
        cause = re.sub(r"(['\"]).{2,}\1", "...", error.problem or "")
        raise _invalid(source, error.problem_mark, cause) from None
    except (yaml.YAMLError, UnicodeError):
        found = yaml.reader.Reader.NON_PRINTABLE.search(source.text)
        line = source.text.count("\n", 0, found.start()) + 1 if found else None
        cause = "this is not valid YAML: it has a control character, or text that is not Unicode."
        raise InvalidYamlError(str(source.error(line, cause))) from None


def _invalid(source: Source, mark: Any, cause: str) -> InvalidYamlError:
    place = source.at(mark.line + 1) if mark else source.label
    hint = " Render Helm templates first, with `helm template`." if "{{" in source.text else ""
    return InvalidYamlError(f"{place}: this is not valid YAML: {cause}.{hint}")


class _Builder:
    """Builds dicts, lists and scalars from a parser's events."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._next_event = _Parser(source.text).get_event
        # A dump repeats the same few thousand scalars.
        self._plain_value = cache(resolve_value)
        self._plain_key = cache(lambda written: as_key(resolve(written)))
        self._anchors: dict[str, object] = {}
        self._extents: dict[int, _Extent] = {}
        self._aliased = 0
        self._replacing_lines: set[int] = set()

    def documents(self) -> list[Any]:
        documents = []
        while event := self._next_event():
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors.clear()
                documents.append(self._value(self._next_event(), 0))
        if self._replacing_lines:
            lines = [str(line) for line in sorted(self._replacing_lines)]
            note(
                f"{self._source.label}, line {some_of(lines)}: a key is given a second value, "
                "which replaces the first, as in Kubernetes. Two objects need `---` between them."
            )
        return documents

    def _value(self, event: Any, depth: int) -> Any:
        """Return the value that starts with this event, inside `depth` collections."""
        kind, anchor = type(event), event.anchor
        value: object
        if kind is ScalarEvent:
            if event.tag:
                value = self._tagged(event)
            else:
                value = event.value if event.style else self._plain_value(event.value)
        elif kind is AliasEvent:
            return self._alias(event, depth)
        elif depth == MAX_DEPTH:
            raise self._source.error(event.start_mark.line + 1, TOO_DEEP)
        else:
            if anchor:
                self._anchors[anchor] = _UNFINISHED
            is_mapping = kind is MappingStartEvent
            value = self._mapping(depth + 1) if is_mapping else self._sequence(depth + 1)
        if anchor:
            self._anchors[anchor] = value
        return value

    def _tagged(self, event: Any) -> object:
        try:
            return resolve_tagged(event.value, event.tag)
        except ValueError:
            cause = "a value does not suit its type"
            raise _invalid(self._source, event.start_mark, cause) from None

    def _sequence(self, depth: int) -> list[Any]:
        items = []
        while type(event := self._next_event()) is not SequenceEndEvent:
            items.append(self._value(event, depth))
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        next_event, read_value = self._next_event, self._value
        mapping: dict[str, Any] = {}
        # The keys that only a merge gave, which are there to be replaced.
        inherited: frozenset[str] = frozenset()
        while type(event := next_event()) is not MappingEndEvent:
            if type(event) is ScalarEvent and not (event.style or event.tag or event.anchor):
                key = self._plain_key(event.value)
                if key == _MERGE:
                    merged = self._merged(event, read_value(next_event(), depth))
                    for name in (merged.keys() & mapping.keys()) - inherited:
                        self._note_replacement(event, mapping[name], merged[name])
                    mapping |= merged
                    inherited = inherited.union(merged)
                    continue
            else:
                key = as_key(read_value(event, depth))
            if key is None:
                raise _invalid(self._source, event.start_mark, "a key is null, a list or a mapping")
            value = read_value(next_event(), depth)
            if key in mapping and key not in inherited:
                self._note_replacement(event, mapping[key], value)
            mapping[key] = value
        return mapping

    def _note_replacement(self, event: Any, old: object, new: object) -> None:
        if old != new:
            self._replacing_lines.add(event.start_mark.line + 1)

    def _merged(self, event: Any, value: object) -> dict[str, Any]:
        """Return the entries that a merge key brings. Of several mappings, the first prevails."""
        merged: dict[str, Any] = {}
        for mapping in reversed(value) if isinstance(value, list) else [value]:
            if not isinstance(mapping, dict):
                raise _invalid(self._source, event.start_mark, "only mappings can be merged")
            merged |= mapping
        return merged

    def _alias(self, event: Any, depth: int) -> object:
        if event.anchor not in self._anchors:
            raise _invalid(self._source, event.start_mark, "found undefined alias")
        value = self._anchors[event.anchor]
        extent = self._extent(value)
        self._aliased += extent.values
        if value is _UNFINISHED or self._aliased > MAX_ALIASED:
            raise self._source.error(event.start_mark.line + 1, _TOO_MANY)
        if depth + extent.depth > MAX_DEPTH:
            raise self._source.error(event.start_mark.line + 1, TOO_DEEP)
        return value

    def _extent(self, value: object) -> _Extent:
        if not isinstance(value, dict | list):
            return _Extent(1, 0)
        if id(value) not in self._extents:
            parts = list(map(self._extent, value.values() if isinstance(value, dict) else value))
            values = 1 + sum(part.values for part in parts)
            depth = 1 + max((part.depth for part in parts), default=0)
            self._extents[id(value)] = _Extent(values, depth, value)
        return self._extents[id(value)]
