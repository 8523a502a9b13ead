"""Node failures, spot interruptions, and the events that a scenario lists."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from random import Random

from packbench.cluster.kube.selectors import Taint
from packbench.cluster.plan.hardware import is_spot
from packbench.cluster.plan.node_types import read_taint
from packbench.cluster.sim.diagnosis import stalled_drain
from packbench.cluster.sim.events import applies_to
from packbench.cluster.sim.fleet import Binding, Machine, Unschedulable
from packbench.cluster.sim.history import Step
from packbench.cluster.sim.model import SECOND, NodeEvent, millis
from packbench.cluster.sim.simulation import Simulation
from packbench.core.errors import note, quoted

# A drain that has not finished after this long is reported as stalled.
_DRAIN_TIMEOUT = 600 * SECOND


class Disruptions:
    def __init__(self, sim: Simulation) -> None:
        self._sim, self._fleet, self._settings = sim, sim.fleet, sim.settings
        self._random = Random(f"disruptions {sim.seed}")
        # Called when a spot node gets its interruption notice, and when any node has been lost.
        self.on_notice: Callable[[Machine], None] = lambda machine: None
        self.on_loss: Callable[[Machine], object] = lambda machine: None
        sim.on_launch.append(self._schedule_failures)
        sim.on_start.append(self._apply_taints)
        for event in sim.scenario.events:
            sim.after(event.time, partial(self._run_event, event))

    def _schedule_failures(self, machine: Machine) -> None:
        """Draw the times at which a new node fails and, if it is a spot node, is interrupted."""
        self._after_random_time(self._settings.node_lifetime, partial(self._fail, machine))
        if is_spot(machine.offering.node):
            self._after_random_time(self._settings.spot_lifetime, partial(self._interrupt, machine))

    def _after_random_time(self, mean: float, action: Callable[[], None]) -> None:
        if mean:
            self._sim.after(max(millis(self._random.expovariate(1 / mean)), SECOND), action)

    def _fail(self, machine: Machine) -> None:
        """Stop a node's pods at once. They return to the queue when the failure is detected."""
        sim = self._sim
        if machine.is_gone or Unschedulable.FAILURE in machine.unschedulable:
            return
        sim.mark_unschedulable(machine, Unschedulable.FAILURE)
        delay = millis(self._settings.failure_delay)
        for binding in machine.running():
            sim.lose(binding, Step.NODE_LOST, delay)
        sim.after(delay, partial(self._lose, machine))

    def _interrupt(self, machine: Machine) -> None:
        if not machine.is_gone:
            self.on_notice(machine)
            self._sim.after(millis(self._settings.spot_notice), partial(self._lose, machine))

    def _lose(self, machine: Machine) -> None:
        if not machine.is_gone:
            self._sim.retire(machine)
            self.on_loss(machine)

    def _run_event(self, event: NodeEvent) -> None:
        fleet = self._fleet
        targets = [one for one in fleet.machines.values() if applies_to(event, fleet.node(one))]
        if not targets:
            message = (
                f"{event.place}: in some replay, no node was {quoted(event.nodes)} at that time."
            )
            note(message)
        for machine in targets:
            self._apply(event, machine)

    def _apply(self, event: NodeEvent, machine: Machine) -> None:
        sim, node = self._sim, self._fleet.node(machine)
        key, _, value = event.value.partition("=")
        match event.action:
            case "cordon":
                sim.mark_unschedulable(machine, Unschedulable.CORDON)
            case "drain":
                sim.drain(machine, remove=False)
                sim.after(_DRAIN_TIMEOUT, partial(stalled_drain, sim, machine))
            case "fail":
                self._fail(machine)
            case "interrupt":
                self._interrupt(machine)
            case "uncordon":
                if Unschedulable.REMOVAL not in machine.unschedulable:
                    sim.draining.pop(machine, None)
                machine.unschedulable.discard(Unschedulable.CORDON)
                node = replace(node, cordoned=False)
            case "label":
                node = replace(node, labels={**node.labels, key: value})
            case "taint":
                node = replace(node, taints=(*node.taints, read_taint(event.value, event.place)))
            case "untaint":
                key = key.partition(":")[0]
                node = replace(node, taints=tuple(one for one in node.taints if one.key != key))
        if node is not self._fleet.node(machine):
            self._fleet.update_node(machine, node)
            sim.mark_freed(machine)
            for binding in list(machine.bindings.values()):
                self._apply_taints(binding)

    def _apply_taints(self, binding: Binding) -> None:
        """Schedule a pod's eviction by each NoExecute taint, for when its toleration ends."""
        for taint in self._fleet.node(binding.machine).taints:
            if taint.effect == "NoExecute":
                tolerations = binding.pod.template.rules.tolerations
                limits = [one.seconds for one in tolerations if one.tolerates(taint)]
                if None not in limits:
                    seconds = max(min(filter(None, limits), default=0), 1) if limits else 0
                    self._sim.after(
                        seconds * SECOND, partial(self._evict_if_tainted, binding, taint)
                    )

    def _evict_if_tainted(self, binding: Binding, taint: Taint) -> None:
        if taint in self._fleet.node(binding.machine).taints:
            self._sim.evict(binding, Step.TAINTED)
