"""Filter and score nodes by a profile's HTTP extenders, as kube-scheduler does."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from packbench.cluster.kube import extender_messages as messages
from packbench.cluster.kube.extender_client import Client, ExtenderError, ExtenderTimeoutError
from packbench.cluster.kube.model import Node, Pod
from packbench.cluster.kube.profile import Extender
from packbench.cluster.kube.quantities import MAX_AMOUNT, SCALES
from packbench.core.errors import note

# An extender scores from 0 to 10, and a plug-in from 0 to 100.
_SCORE_SCALE = 10
# With thousands of pods, waiting out every call to a server that hangs would take hours.
_MAX_TIMEOUTS = 5


class Refusal(NamedTuple):
    extender: str
    reason: str


@dataclass
class Verdict:
    """The nodes that the extenders refuse, by name. After an error, that is all of them."""

    refused: dict[str, Refusal] = field(default_factory=dict)
    error: str = ""


def _warn(pod: Pod, message: str) -> None:
    note(message)


class Extenders:
    """The extenders of one scheduler."""

    def __init__(self, extenders: Sequence[Extender]) -> None:
        self._clients = {
            one: Client(one) for one in extenders if one.filter_verb or one.prioritize_verb
        }
        self._timeouts: Counter[tuple[Extender, str]] = Counter()
        self.scales: messages.Scales = SCALES
        # It is told of each call that fails.
        self.on_failure: Callable[[Pod, str], None] = _warn

    def _interested(self, pod: Pod) -> list[Extender]:
        containers = messages.containers_of(pod, self.scales)
        named = {name for one in containers for name in (*one.requests, *one.limits)}
        return [one for one in self._clients if not one.managed or one.managed & named]

    def _call(self, extender: Extender, verb: str, pod: Pod, nodes: Sequence[Node]) -> object:
        if self._timeouts[extender, verb] >= _MAX_TIMEOUTS:
            raise ExtenderError(f"after {_MAX_TIMEOUTS} time-outs in a row, it is called no more")
        in_a_row = self._timeouts.pop((extender, verb), 0)
        body = messages.arguments(pod, nodes, extender.caches_nodes, self.scales)
        try:
            return self._clients[extender].post(verb, body)
        except ExtenderTimeoutError:
            self._timeouts[extender, verb] = in_a_row + 1
            raise

    def filter(self, pod: Pod, nodes: Sequence[Node]) -> Verdict:
        """Ask each extender in turn about the nodes that are left."""
        verdict = Verdict()
        for one in self._interested(pod):
            if not (nodes and one.filter_verb):
                continue
            try:
                reply = self._call(one, one.filter_verb, pod, nodes)
                passed, reasons = messages.read_filtered(reply, nodes, one.caches_nodes)
            except ExtenderError as error:
                failure = f"The extender {one.url} failed to filter: {error}."
                if one.ignorable:
                    self.on_failure(pod, f"{failure} It is ignorable, so it was skipped.")
                    continue
                verdict.error = f"{failure} It is not ignorable, so the pod is not scheduled."
                self.on_failure(pod, verdict.error)
                passed, reasons = set(), {node.name: "the extender failed" for node in nodes}
            for name in (node.name for node in nodes if node.name not in passed):
                reason = reasons.get(name) or "node(s) were rejected by the extender"
                verdict.refused[name] = Refusal(one.url, reason)
            nodes = [node for node in nodes if node.name in passed]
        return verdict

    def scores(self, pod: Pod, nodes: Sequence[Node]) -> dict[str, list[int]]:
        """Return each extender's weighted scores, by its address. One that fails gives none."""
        found: dict[str, Counter[str]] = {}
        for one in (one for one in self._interested(pod) if one.prioritize_verb):
            try:
                found.setdefault(one.url, Counter()).update(self._weighted(one, pod, nodes))
            except ExtenderError as error:
                failure = f"The extender {one.url} failed to prioritize: {error}."
                self.on_failure(pod, f"{failure} It added no score.")
        return {url: [its[node.name] for node in nodes] for url, its in found.items()}

    def _weighted(self, extender: Extender, pod: Pod, nodes: Sequence[Node]) -> Counter[str]:
        scores: Counter[str] = Counter()
        reply = self._call(extender, extender.prioritize_verb, pod, nodes)
        for name, score in messages.read_priorities(reply):
            scores[name] += score * extender.weight * _SCORE_SCALE
        if any(abs(score) > MAX_AMOUNT for score in scores.values()):
            raise ExtenderError("a weighted score is above 2^56")
        return scores
