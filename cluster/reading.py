"""Reading a cluster from files, folders and standard input."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from packbench.cluster.documents import ORIGIN, Document, load_documents, without_collection
from packbench.cluster.ecs.tasks import add_tasks, ecs_documents
from packbench.cluster.kube.model import Cluster
from packbench.core.errors import InputError, counted, note, some_of
from packbench.formats.text import Source, as_source, load, load_bytes, suffix_of

SUFFIXES = (".yaml", ".yml", ".json")
CONFIGURATIONS = ("DeschedulerPolicy", "KubeSchedulerConfiguration", "NodePool")
_TELLING_KEY = re.compile(
    r"""\b(apiVersion|containerDefinitions|containers|items|kind|metadata|spec|taskDefinition)"""
    r"""["']?\s*:"""
)
_KIND = re.compile(r"""( ?)["']?\bkind["']?\s*:\s*["']?(\w+)""")


def holds_objects(name: str) -> bool:
    """Whether a path looks like manifests or a dump, and not like a table or an instance."""
    path = Path(name)
    if path.is_dir():
        return any(suffix_of(file) in SUFFIXES[:2] for file in path.rglob("*"))
    if suffix_of(path) == ".json" and path.is_file():
        return '"apiVersion"' in load(path).text[:2000]
    return suffix_of(path) in SUFFIXES[:2]


def read_cluster(paths: Sequence[str], autoscaled: str | None = None) -> Cluster:
    """Read manifests, dumps or ECS task definitions. See `build_cluster` for `autoscaled`."""
    from packbench.cluster.kube.reader import build_cluster

    notes: list[str] = []
    with without_collection():
        objects = read_objects(paths, notes.append)
        cluster = build_cluster((item for item in objects if "kind" in item), autoscaled)
    cluster.notes += notes
    try:
        add_tasks(cluster, [item for item in objects if "kind" not in item])
    except InputError as error:
        raise InputError(f"{', '.join(paths)}: {error}") from None
    return cluster


def read_objects(paths: Sequence[str], on_skipped: Callable[[str], None] = note) -> list[Any]:
    """Return Kubernetes objects, with each List opened, and ECS's documents, which have no kind.

    `on_skipped` is told of the files in a folder that are skipped.
    """
    objects: list[Any] = []
    for path in paths:
        before = len(objects)
        skipped: dict[str, InputError] = {}
        for label, documents in _parsed_files(path, skipped):
            objects += _kubernetes_objects(documents, label)
            objects += (one for document in documents for one in ecs_documents(document))
            if any(map(_lacks_kind, documents)):
                note(f"{label}: an object with no `kind` is ignored.")
        if len(objects) == before:
            nothing = f"{path}: there is no Kubernetes object or ECS task definition here."
            raise next(iter(skipped.values()), InputError(nothing))
        if skipped:
            count = counted(len(skipped), "file")
            on_skipped(
                f"Skipped {count} with no workload and no valid object: {some_of([*skipped])}."
            )
    return objects


def _parsed_files(path: str, skipped: dict[str, InputError]) -> Iterator[tuple[str, list[Any]]]:
    """Yield each file's name and documents. A folder's irrelevant files may be invalid."""
    if path == "-" or not Path(path).is_dir():
        source = load(path)
        yield source.label, load_documents(source)
        return
    for file in _files(path):
        raw, content = load_bytes(file), ""
        try:
            source = as_source(raw, file)
            content = source.text
            documents = load_documents(source)
            if any(map(_is_only_a_kind, documents)):
                raise source.error(None, "it has a `kind`, but no `metadata` or `spec`.")
        except InputError as error:
            if _may_change_the_answer(content or raw.decode("latin-1")):
                raise
            skipped[file] = error
        else:
            yield file, documents


def _is_only_a_kind(document: Any) -> bool:
    """Whether a document names a kind that is read but is no object, as a chart's values may."""
    from packbench.cluster.kube.api import KINDS

    is_named = isinstance(document, dict) and str(document.get("kind")) in KINDS
    return is_named and {"apiVersion", "metadata", "spec"}.isdisjoint(document)


def _may_change_the_answer(content: str) -> bool:
    """Whether text that cannot be parsed seems to hold workloads, nodes or rules about them."""
    from packbench.cluster.kube.api import KINDS

    keys = set(_TELLING_KEY.findall(content))
    if keys & {"containerDefinitions", "taskDefinition"} or {"kind", "containers"} <= keys:
        return True
    # An indented kind is only a reference, unless it is in a list of objects.
    is_flat = "items" not in keys and not content.lstrip().startswith(("[", '{"', "{\n"))
    kinds = {kind for indent, kind in _KIND.findall(content) if not (indent and is_flat)}
    relevant = {*KINDS, *CONFIGURATIONS} - {"Namespace", "Service"}
    return bool(kinds & relevant) and bool(keys & {"apiVersion", "metadata", "spec"})


def configurations_in(documents: Iterable[Any], kind: str, origin: str = "input") -> list[Document]:
    """Return the documents of a kind, also from inside lists and ConfigMaps, with their origin."""
    declaration = re.compile(rf"""\bkind["']?\s*:\s*["']?{kind}\b""")
    found: list[Document] = []
    for item in _kubernetes_objects(documents, origin):
        if item["kind"] == kind:
            found.append(item)
        elif item["kind"] == "ConfigMap" and isinstance(item.get("data"), dict):
            for key, content in item["data"].items():
                if isinstance(content, str) and declaration.search(content):
                    place = f"{item[ORIGIN]}, ConfigMap {item['metadata'].get('name', '')}, {key}"
                    found += (one for one in _embedded(content, place) if one["kind"] == kind)
    return found


def _embedded(content: str, place: str) -> Iterator[dict[str, Any]]:
    try:
        yield from _kubernetes_objects(load_documents(Source(place, place, content)), place)
    except InputError as error:
        # It may be a script or a template that only mentions the kind.
        note(f"{error} It is skipped.")


def _files(path: str) -> list[str]:
    files = (file for file in Path(path).rglob("*") if suffix_of(file) in SUFFIXES)
    return sorted(str(file) for file in files if file.is_file() and file.stat().st_size)


def _lacks_kind(document: Any) -> bool:
    is_object = isinstance(document, dict) and not {"spec", "metadata"}.isdisjoint(document)
    return is_object and "kind" not in document


def _kubernetes_objects(documents: Iterable[Any], origin: str) -> Iterator[dict[str, Any]]:
    """Yield each object, with its origin and its metadata, from inside any lists."""
    for document in documents:
        if isinstance(document, list):
            yield from _kubernetes_objects(_mappings(document), origin)
        elif isinstance(document, dict) and isinstance(kind := document.get("kind"), str):
            if kind.endswith("List") and isinstance(document.get("items"), list):
                implied = {"kind": kind.removesuffix("List")}
                items = (implied | item for item in _mappings(document["items"]))
                yield from _kubernetes_objects(items, origin)
            else:
                metadata = document.get("metadata")
                metadata = metadata if isinstance(metadata, dict) else {}
                yield {ORIGIN: origin, **document, "metadata": metadata}


def _mappings(items: list[Any]) -> Iterator[dict[str, Any]]:
    return (item for item in items if isinstance(item, dict))
