"""What the commands that run a scheduler share: its plug-ins and extenders, and notes on them."""

import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal

from packbench.api.arguments import FilePath
from packbench.cluster.kube.model import Cluster, Pod, Template
from packbench.cluster.kube.profile import Extender, Profiles, extenders_of, read_profiles
from packbench.core import registry
from packbench.core.errors import InputError, note, some_of
from packbench.core.registry import Extension

Command = Literal["explain", "plan", "run", "simulate"]


def profiles_in(profile: FilePath | None, call_extenders: bool) -> Profiles | None:
    return read_profiles(os.fspath(profile), call_extenders) if profile else None


def profile_strategies(profile: FilePath | None) -> list[str]:
    """Return the strategy that follows a profile, if there is one."""
    return [f"kube-default:profile={os.fspath(profile)}"] if profile else []


def extensions_for(
    command: Command, profiles: Profiles | None, call_extenders: bool
) -> tuple[Extension, ...]:
    """Return what adds to the scheduler in one run, and warn of what the command leaves out."""
    if call_extenders and profiles is None:
        raise InputError("`call_extenders=True` needs a `profile=` that lists the extenders.")
    for message in _notes(command, profiles or {}, call_extenders):
        note(message)
    if not (call_extenders and extenders_of(profiles or {})):
        return registry.extensions()
    from packbench.cluster.kube.extenders import Extenders

    # An extender may answer differently next time. A new name keeps saved rows from being reused.
    return (*registry.extensions(), Extension("extenders", uuid.uuid4().hex, Extenders))


def _notes(command: Command, profiles: Profiles, call_extenders: bool) -> Iterator[str]:
    timed = [one.name for one in registry.extensions() if one.point in registry.BINDING_POINTS]
    if timed and command != "simulate":
        yield (
            f"Only `simulate` has a clock, and runs Reserve and Permit plug-ins. Here every pod "
            f"is taken to pass {some_of(list(dict.fromkeys(timed)))}."
        )
    extenders = extenders_of(profiles)
    if not call_extenders:
        return
    if not extenders:
        yield "The profile has no extenders, so there is nothing to call."
    for extender in extenders:
        yield from _extender_notes(extender)
    if command == "explain" or not extenders:
        return
    yield (
        "Only the rows of the profile obey its extenders. Other strategies, autoscalers and bounds "
        "do not ask them."
    )
    if any(one.caches_nodes for one in extenders):
        yield "An extender that is nodeCacheCapable gets names alone, and may not know new nodes."


def _extender_notes(extender: Extender) -> Iterator[str]:
    place = f"The profile's {extender.place}"
    if "bind" in extender.other_verbs:
        yield f"{place} has a bindVerb, which is never called. It will not learn of any placement."
    if "preempt" in extender.other_verbs:
        yield f"{place} has a preemptVerb, which is never called. It might choose other victims."
    if extender.is_https and extender.tls.insecure:
        yield f"{place} names no certificate authority, so its certificate is not checked."


def note_unused_configuration(cluster: Cluster, profiles: Profiles | None) -> None:
    """Warn if the objects include a scheduler configuration, and no profile was given."""
    if profiles is None and cluster.configurations.get("KubeSchedulerConfiguration"):
        message = "The input has a KubeSchedulerConfiguration. To follow it, give it as `profile=`."
        note(message)


def ignored_resources(profiles: Profiles | None) -> frozenset[str]:
    """Return the resources that extenders manage, and that the scheduler does not count."""
    return frozenset(name for one in extenders_of(profiles or {}) for name in one.ignored)


def without_ignored(cluster: Cluster, profiles: Profiles | None, on_sale: Iterable[str]) -> Cluster:
    """Take out of all requests each ignored resource that no node offers."""
    ignored = ignored_resources(profiles)
    if not ignored:
        return cluster
    offered = {*on_sale, *(name for node in cluster.nodes for name in node.allocatable)}
    for name in sorted(ignored):
        fate = "Nodes offer it, so every row counts it" if name in offered else "No row counts it"
        message = f"The profile marks {name} as ignoredByScheduler. {fate}."
        note(message)
    pods = without_requests(cluster.pods, ignored - offered)
    return replace(cluster, pods=pods, daemons=without_requests(cluster.daemons, ignored - offered))


def without_requests(pods: Sequence[Pod], names: frozenset[str]) -> list[Pod]:
    """Return pods that do not request some resources. Extenders still see their containers."""
    changed: dict[Template, Template] = {}
    for template in {pod.template for pod in pods}:
        if not names.isdisjoint(template.requests):
            requests = {name: n for name, n in template.requests.items() if name not in names}
            changed[template] = replace(template, requests=requests)
    return [
        replace(pod, template=changed[pod.template]) if pod.template in changed else pod
        for pod in pods
    ]
