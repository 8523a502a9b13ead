"""The one registry. Every heuristic and solver is a strategy in it."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, cached_property
from importlib import import_module
from typing import Any, Literal, TypeVar

from packbench.core.arrays import Ints
from packbench.core.errors import InputError, note, quoted
from packbench.core.instance import Instance
from packbench.core.packing import Packing
from packbench.core.patterns import Patterns
from packbench.core.spec import bind, defaults_of, spell_spec

StrategyFunction = Callable[..., Packing | Patterns | None]
# (pod, free room by open node and resource) -> a node, or None to open one.
Chooser = Callable[[Ints, Ints], int | None]
# (capacity, seed, **parameters) -> the chooser for one run.
Step = Callable[..., Chooser]
# What a parameter may be: one of some words, in a range, or whatever a reader does not refuse.
Allowed = str | tuple[str, ...] | range | Callable[[Any], object]
_Function = TypeVar("_Function", bound=StrategyFunction)
# The function at "extenders" makes the caller of a profile's extenders. Without it, none is called.
Point = Literal["filter", "score", "reserve", "unreserve", "permit", "extenders"]
# The points that come after a node is chosen.
BINDING_POINTS = ("reserve", "unreserve", "permit")

# What an instance may need beyond classic bin packing, and the words for it.
NODE_FEATURES = {
    "resources": "several resources",
    "fleet": "several node types or a limited stock",
    "maximize": "a fixed fleet",
}
RULE_FEATURES = {
    "max_pods": "a limit on the pods of a node",
    "conflicts": "conflicts",
    "max_per_node": "a limit on one entry's pods on a node",
    "allowed_types": "pods that may use only some node types",
}
FEATURES = NODE_FEATURES | RULE_FEATURES


@dataclass(frozen=True)
class Guarantee:
    """A theorem: at most `factor`·OPT + `offset` nodes, in classic bin packing with OPT ≥ 1.

    Parameters
    ----------
    factor
        The asymptotic approximation ratio.
    offset
        The additive constant.

    Examples
    --------
    >>> from fractions import Fraction
    >>> ffd = Guarantee(Fraction(11, 9), Fraction(6, 9))
    >>> print(ffd)
    11/9 OPT + 2/3
    >>> ffd.limit(6)
    8
    """

    factor: Fraction
    offset: Fraction = Fraction(0)

    def limit(self, optimum: int) -> int:
        """Return the most nodes that the theorem allows where `optimum` nodes are enough."""
        return int((self.factor * optimum + self.offset) // 1)

    def __str__(self) -> str:
        sign = "+" if self.offset > 0 else "-"
        return f"{self.factor} OPT" + (f" {sign} {abs(self.offset)}" if self.offset else "")


@dataclass(frozen=True)
class PluginFile:
    """A plug-in's source. It travels as text, so a worker elsewhere needs no copy of the file."""

    path: str
    text: str
    # A hash of the text, and of the files beside it that it imports.
    digest: str


@dataclass(frozen=True, eq=False)
class Extension:
    """A user's function that adds to the Kubernetes scheduler, at one extension point."""

    point: Point
    name: str
    function: Callable[..., Any]
    weight: int = 1
    # The plug-in file that registered it.
    origin: PluginFile | None = None
    # The seconds for which a Permit plug-in can keep a pod waiting.
    timeout: float = 0


@dataclass(frozen=True, eq=False)
class Strategy:
    """A registered heuristic or solver. `strategy` explains the fields."""

    name: str
    function: StrategyFunction
    supports: frozenset[str] = frozenset()
    # A function of the parameters, where the guarantee depends on them.
    guarantee: Guarantee | Callable[..., Guarantee] | None = None
    reference: str = ""
    step: Step | None = None
    allowed: Mapping[str, Allowed] = field(default_factory=dict)
    # What the author wrote, if `function` only wraps it.
    written: Callable[..., Any] | None = None
    # The plug-in file that registered it.
    origin: PluginFile | None = None
    # Whether users' filters and scores apply. It then finds them in `context.extensions`.
    extensible: bool = False

    @property
    def author(self) -> Callable[..., Any]:
        return self.written or self.function

    @property
    def built_in(self) -> bool:
        return (self.author.__module__ or "").startswith("packbench.")

    @property
    def online(self) -> bool:
        return self.step is not None

    @property
    def summary(self) -> str:
        return (self.author.__doc__ or "").strip().partition("\n")[0]

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return defaults_of(self.author)

    def lacks(self, instance: Instance) -> str:
        """Say what the instance needs and this strategy cannot do, or return ""."""
        if instance.is_plain:
            return ""
        return " or ".join(FEATURES[need] for need in needs(instance) if need not in self.supports)


@dataclass(frozen=True, eq=False)
class Choice:
    """A strategy with its parameters: what `next-k-fit:k=3` means."""

    strategy: Strategy
    parameters: Mapping[str, Any]
    extensions: tuple[Extension, ...] = ()

    @cached_property
    def label(self) -> str:
        return spell_spec(self.strategy.name, self.parameters)

    @property
    def arguments(self) -> dict[str, Any]:
        return self.strategy.defaults | dict(self.parameters)

    @cached_property
    def guarantee(self) -> Guarantee | None:
        promised = self.strategy.guarantee
        return promised(**self.arguments) if callable(promised) else promised

    def chooser(self, capacity: Ints, seed: int) -> Chooser:
        """Return the one-step form, which places a pod at a time."""
        if self.strategy.step is None:
            raise InputError(f"{self.label} is not an online strategy.")
        return self.strategy.step(capacity, seed, **self.arguments)


# Importing these registers the built-in strategies, which are listed in this order.
_BUILT_IN = ("heuristics.built_in", "solvers.exact", "solvers.mip.strategies", "cluster.strategies")
_STRATEGIES: dict[str, Strategy] = {}
_EXTENSIONS: dict[tuple[Point, str], Extension] = {}


def needs(instance: Instance) -> list[str]:
    """Return the features that a strategy must support to take this instance."""
    limited = any(stock is not None and stock < instance.pods for stock in instance.stock)
    present = {
        "resources": len(instance.resources) > 1,
        "fleet": len(instance.type_names) > 1 or limited,
        "maximize": instance.maximizes,
    }
    return [feature for feature in present if present[feature]] + [*instance.entries.rules.names]


def strategy(
    name: str,
    *,
    supports: str | Iterable[str] = (),
    guarantee: Guarantee | Callable[..., Guarantee] | None = None,
    reference: str = "",
    step: Step | None = None,
    allowed: Mapping[str, Allowed] | None = None,
) -> Callable[[_Function], _Function]:
    """Register a function of `(instance, context, **parameters)` that packs the instance.

    The function returns a `Packing`, or offers packings to the `Context` and returns None. Its
    arguments with defaults are its parameters, which users set as in "my-rule:k=3".

    Parameters
    ----------
    name
        What users call it: letters, digits and dashes.
    supports
        What it can take beyond classic bin packing: "resources", "fleet", "maximize", or one of the
        rules "max_pods", "conflicts", "max_per_node" and "allowed_types"; or a list of these.
        It is skipped on an instance that needs more.
    guarantee
        Its worst case, which every benchmark checks, or a function that gives it from the
        parameters.
    reference
        Where it was published.
    step
        For an online rule, a function of `(capacity, seed, **parameters)` that returns the form
        that places one pod at a time.
    allowed
        For each parameter, the words or the range that it may take, or a function that raises
        `InputError` for a bad value.

    Examples
    --------
    >>> import packbench
    >>> @packbench.strategy("one-each", supports="resources")
    ... def one_each(instance, context):
    ...     return packbench.Packing(range(instance.pods))
    >>> packbench.pack([[1, 2], [2, 1]], [4, 4], "one-each").nodes
    2
    """

    def register(function: _Function) -> _Function:
        add(Strategy(name, function, features, guarantee, reference, step, allowed or {}))
        return function

    check_name(name)
    features = _features(name, supports)
    return register


def _features(name: str, supports: str | Iterable[str]) -> frozenset[str]:
    features = [supports] if isinstance(supports, str) else list(supports)
    for feature in features:
        if feature not in FEATURES:
            known = ", ".join(map(quoted, FEATURES))
            message = f"{name}: `supports` may list {known}, not {quoted(feature)}."
            note(message)
    return frozenset(features)


def check_name(name: object) -> None:
    """Refuse a name that could not be spelled in `name:key=value`."""
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.+-]*", name):
        raise InputError(
            f'A strategy needs a name of letters, digits and dashes, such as "my-fit", '
            f"not {quoted(name)}."
        )


def add(new: Strategy) -> None:
    """Register a strategy. It replaces a user's own of that name, but never a built-in one."""
    if not new.built_in:
        _load_built_in()
    if new.name in _STRATEGIES and _STRATEGIES[new.name].built_in:
        raise InputError(f"{quoted(new.name)} is a built-in strategy. Choose another name.")
    _STRATEGIES[new.name] = new


@cache
def _load_built_in() -> None:
    for module in _BUILT_IN:
        import_module(f"packbench.{module}")


def strategies() -> list[Strategy]:
    _load_built_in()
    return sorted(_STRATEGIES.values(), key=_package_rank)


def _package_rank(one: Strategy) -> int:
    packages = [module.partition(".")[0] for module in _BUILT_IN]
    return packages.index(one.author.__module__.split(".")[1]) if one.built_in else len(packages)


def find(name: str) -> Strategy | None:
    _load_built_in()
    return _STRATEGIES.get(name) or _STRATEGIES.get(name.lower())


def add_extension(new: Extension) -> None:
    _EXTENSIONS[new.point, new.name] = new


def extensions() -> tuple[Extension, ...]:
    """Return the extensions registered so far. Read them once, where a run is specified."""
    return tuple(_EXTENSIONS.values())


@contextmanager
def extended_by(added: Iterable[Extension]) -> Iterator[None]:
    """Register some extensions only for the strategies that are chosen inside this block."""
    new = {(one.point, one.name): one for one in added if one not in extensions()}
    _EXTENSIONS.update(new)
    try:
        yield
    finally:
        for key in new:
            del _EXTENSIONS[key]


def configure(chosen: Strategy, given: Mapping[str, Any]) -> Choice:
    """Check a strategy's parameters, and bind the filters and scores registered so far."""
    parameters = bind(chosen.name, chosen.defaults, given)
    for key, allowed in chosen.allowed.items():
        if key in parameters:
            _check_parameter(f"{chosen.name}: {key}", parameters[key], allowed)
    return Choice(chosen, parameters, extensions() if chosen.extensible else ())


def _check_parameter(place: str, value: Any, allowed: Allowed) -> None:
    if callable(allowed):
        allowed(value)
        return
    # One word alone is a list of one, not of its letters.
    allowed = (allowed,) if isinstance(allowed, str) else allowed
    if value not in allowed:
        if isinstance(allowed, range):
            wanted = f"from {allowed.start} to {allowed.stop - 1:,}"
        else:
            wanted = f"one of {', '.join(map(str, allowed))}"
        raise InputError(f"{place} must be {wanted}, not {quoted(value)}.")
