"""The worker's side of `worker`: take a task, run it, and send back each find at once."""

import contextlib
import importlib
import os
import pickle
import shutil
import signal
import sys
import threading
import warnings
from multiprocessing.connection import Connection

from packbench.core.errors import InputError, StrategyError, crash
from packbench.core.packing import Packing
from packbench.core.patterns import Patterns
from packbench.runtime.clock import untimed
from packbench.runtime.context import Context, TimeLimitError
from packbench.runtime.messages import Bound, Call, Done, Loading, Request, Solve

# Loaded before the first task, whose clock would otherwise count them.
_FOR_PLUGINS = ("numpy.random", "packbench.runtime.isolation")


class _Relay:
    """Sends each improvement to the parent. Solvers call back from threads of their own."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._lock = threading.Lock()
        self._sent: object = None

    def send(self, message: Loading | Packing | Patterns | Bound | Done) -> None:
        with self._lock:
            self._connection.send(message)

    def progress(self, context: Context) -> None:
        if context.best is not None and context.best is not self._sent:
            self._sent = context.best
            self.send(context.best.unchecked())
        else:
            self.send(Bound(context.lower_bound))


def serve() -> None:
    """Run tasks until the parent hangs up."""
    channel, lifeline = int(sys.argv[1]), int(sys.argv[2])
    _start_guard(channel, lifeline)
    warnings.formatwarning = _as_note
    os.set_inheritable(channel, False)
    connection = Connection(channel)
    relay = _Relay(connection)
    for module in filter(None, [*_FOR_PLUGINS, sys.argv[3]]):
        # If this fails, the task that needs it will say why.
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    try:
        relay.send(Loading(started=False))
        while True:
            request: Request = connection.recv()
            sys.path[:] = request.search_path
            task = pickle.loads(request.task)
            relay.send(_call(task) if isinstance(task, Call) else _solve(task, relay))
    except (EOFError, ConnectionError):
        return


def _as_note(message: Warning | str, *_: object, **__: object) -> str:
    """Write a warning as the command line does."""
    from packbench.formats.terminal import encodable, printable

    return f"Note: {encodable(printable(str(message)), sys.stderr.encoding)}\n"


def _call(task: Call) -> Done:
    try:
        return Done(task.function(*task.arguments))
    except (InputError, StrategyError) as error:
        return Done(failure=error)


def _solve(task: Solve, relay: _Relay) -> Done:
    context = Context(task.instance, task.time_limit, task.seed, relay.progress)
    packing = None
    failure: Exception | None = None
    untimed.on_change = lambda stopped: relay.send(Loading(started=stopped))
    try:
        packing = task.function(context, *task.arguments)
    except (TimeLimitError, InputError, StrategyError) as error:
        failure = error
    except BaseException as error:
        failure = crash(error)
    untimed.on_change = None
    # A plug-in may have closed it.
    with contextlib.suppress(Exception):
        sys.stdout.flush()
    return Done(packing, failure, context.search_nodes, context.infeasible)


def _start_guard(channel: int, lifeline: int) -> None:
    """Fork a process that ends the whole group when the parent dies."""
    # A thread could not, since a solver may hold the GIL.
    if os.fork():
        os.close(lifeline)
        return
    os.close(channel)
    os.read(lifeline, 1)
    shutil.rmtree(os.environ["TMPDIR"], ignore_errors=True)
    os.killpg(0, signal.SIGKILL)
