"""What every reader is given, and the one way in which it makes an instance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from packbench.core.errors import InputError, note, quoted
from packbench.core.instance import Instance
from packbench.core.intake import NodeType, as_table, unnamed_resources
from packbench.core.scaling import Place
from packbench.core.types import Capacity
from packbench.formats.catalog import Catalog
from packbench.formats.matching import GivenNodes, Nodes, fit
from packbench.formats.pod_limits import MAX_PODS, split_limits, with_limits
from packbench.formats.rounding import note_rounded_text
from packbench.formats.size_column import SizeColumn
from packbench.formats.text import Source


@dataclass(frozen=True)
class Request:
    """A file's text, with the arguments of `read` that apply to it."""

    source: Source
    capacity: Capacity | None = None
    nodes: Sequence[NodeType] | Catalog | None = None
    resources: Sequence[str] | None = None
    maximize: str | None = None
    max_pods: int | None = None

    @cached_property
    def offered(self) -> Nodes | None:
        """The user's node types, unless there are none, or their capacities differ in shape."""
        if isinstance(self.nodes, Catalog):
            return self.nodes
        if self.capacity is None:
            nodes, label = self.nodes, "`nodes=`"
        else:
            nodes, label = [NodeType("node", self.capacity)], "`capacity=`"
        return GivenNodes(nodes, label) if nodes and GivenNodes.can_hold(nodes) else None

    @property
    def node_resources(self) -> list[str]:
        """The names of the nodes' resources, where the user gave them names."""
        return list(filter(None, self.offered.resources)) if self.offered else []

    @property
    def has_nodes(self) -> bool:
        return self.capacity is not None or self.nodes is not None

    def instance(
        self,
        sizes: Any,
        place: Place,
        capacity: Capacity | None = None,
        nodes: Sequence[NodeType] | None = None,
        name: str = "",
        limits: Sequence[int | None] = (),
        **fields: Any,
    ) -> Instance:
        """Make an instance. The user's capacity, nodes and limit replace the file's own.

        `limits` are the most pods on each of the file's own `nodes`.
        """
        if not self.has_nodes and capacity is None and nodes is None:
            raise self.source.error(None, "the file gives no node size. Add `capacity=`.")
        named = list(fields.get("resources") or ["size"])
        if twice := [one for one in named if named.count(one) > 1]:
            raise self.source.error(None, f"two resources are named {quoted(twice[0])}.")
        if named == ["size"] and not isinstance(sizes, Mapping):
            fields["resources"] = None
        fields["maximize"] = self.maximize or fields.get("maximize")
        fields |= {"sizes": sizes, "capacity": capacity, "nodes": nodes}
        try:
            if self.has_nodes:
                fields |= self._with_own_nodes(sizes, fields.get("resources"), place)
                limits = ()
            if self.capacity is not None:
                self._drop_allowed_types(fields)
            instance = Instance(
                name=name or self.source.stem, _place=place, **self._limited(fields, limits, place)
            )
        except InputError as error:
            labels = (self.source.label, *([self.offered.label] if self.offered else []))
            if str(error).startswith(labels):
                raise
            raise self.source.error(None, error) from None
        note_rounded_text(fields["sizes"], place)
        return instance

    def _with_own_nodes(self, sizes: Any, names: list[str] | None, place: Place) -> dict[str, Any]:
        """Return the arguments of `Instance` that change with the user's node types."""
        if self.offered is None:
            return {"capacity": self.capacity, "nodes": self.nodes}
        table, named = as_table(sizes, names, place)
        if named is not None and table and len(named) != len(table):
            raise InputError(f"Pods have {len(table)} resources, but {len(named)} are named.")
        given: list[Any] = [*table] or [[] for _ in named or self.offered.resources]
        titles = named or [""] * len(given)
        columns = [SizeColumn(*one, place) for one in zip(titles, given, strict=True)]
        way_out = "Give the nodes an amount of it"
        if isinstance(sizes, Mapping):
            way_out += ", or name the columns to read with `resources=`"
        cells, titles, nodes = fit(columns, self.offered, self.source.label, f"{way_out}.")
        keys = titles if all(titles) else unnamed_resources(len(titles))
        fields = {"sizes": dict(zip(keys, cells, strict=True)), "resources": keys}
        if self.capacity is None:
            return fields | {"capacity": None, "nodes": nodes}
        return fields | {"capacity": nodes[0].capacity, "nodes": None}

    def _drop_allowed_types(self, fields: dict[str, Any]) -> None:
        allowed = fields.pop("allowed_types", None) or []
        if any(allowed.values() if isinstance(allowed, Mapping) else allowed):
            note(
                f"{self.source.label}: the pods' node types were not read, since `capacity=` "
                "gives one type with no name. Use `nodes=` to apply them."
            )

    def _limited(
        self, fields: dict[str, Any], limits: Sequence[int | None], place: Place
    ) -> dict[str, Any]:
        """Return the arguments of `Instance` with every limit on the pods of a node applied."""
        sizes, capacity = fields["sizes"], fields["capacity"]
        asked = sizes if isinstance(sizes, Mapping) else fields.get("resources") or ()
        # Where pods ask for an amount of it, it is a resource like any other.
        if MAX_PODS not in asked and not any(limits):
            if capacity is not None and fields["nodes"] is None:
                (node,), limits = split_limits([NodeType("node", capacity)])
                fields["capacity"] = node.capacity
            elif capacity is None:
                fields["nodes"], limits = split_limits(fields["nodes"])
        if self.max_pods is not None:
            fields[MAX_PODS] = self.max_pods
            limits = limits if self.has_nodes else ()
        return with_limits(fields, limits, place)
