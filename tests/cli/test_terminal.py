"""What reaches a terminal: no control character from a name, and only what it can encode."""

import ast
import csv
import io
import json
import os
import pty
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
from support import ROOT, command

from packbench.cli.main import COMMANDS, main
from packbench.formats.table import Format, Table, render, write_records

# An escape sequence, a C1 control, a bidirectional override, line breaks and Rich's markup.
NAME = "q\x1b[2J\x9b\u202e\r\nFORGED[bold]é日"
ESCAPED = r"q\x1b[2J\x9b\u202e\r\nFORGED[bold]"


class Terminal(io.TextIOWrapper):
    def __init__(self, encoding):
        super().__init__(io.BytesIO(), encoding, write_through=True)

    def isatty(self):
        return True

    @property
    def text(self):
        return self.buffer.getvalue().decode(self.encoding)


@pytest.fixture
def shown(monkeypatch):
    """Run a command with a terminal as its stdout, and return all that it printed."""

    def run(arguments, encoding):
        out, err = Terminal(encoding), io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
        with monkeypatch.context() as patch:
            patch.setenv("COLUMNS", "500")
            patch.setattr(sys, "argv", ["packbench", *arguments])
            patch.setattr(sys, "stdout", out)
            patch.setattr(sys, "stderr", err)
            with pytest.raises(SystemExit):
                main()
        return out.text + err.buffer.getvalue().decode(encoding)

    return run


def pod(name, cpu, **spec):
    containers = [{"name": NAME, "resources": {"requests": {"cpu": cpu}}}]
    metadata = {"name": name, "namespace": NAME}
    spec = {"containers": containers, **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def node(name, **spec):
    status = {"allocatable": {"cpu": "4", "memory": "4Gi", "pods": "9"}}
    metadata = {"name": name, "labels": {"node.kubernetes.io/instance-type": NAME}}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": metadata,
        "spec": spec,
        "status": status,
    }


@pytest.fixture
def _files(cli):
    instance = {
        "name": NAME,
        "resources": [NAME, "cpu"],
        "nodes": [{"name": NAME, "capacity": [4, 4]}, {"name": "b", "capacity": [1, 1], "cost": 5}],
        "sizes": [[2, 1], [2, 1], [3, 1]],
        "names": [NAME, NAME, "db"],
    }
    objects = [
        node(NAME),
        node("tainted", taints=[{"key": NAME, "effect": "NoSchedule"}]),
        pod("web", "1"),
        pod(NAME, "1", nodeName=NAME),
        pod(NAME + "-huge", "9"),
        {"kind": NAME, "metadata": {"name": NAME}},
    ]
    files = {
        "one.json": instance,
        "many.json": {NAME: {"a": instance, "b": instance | {"name": "b"}}, NAME + "?": 1},
        "train.json": {NAME: [{"capacity": 9, "sizes": [n, 5, 3, 2]} for n in range(1, 9)]},
        "dump.json": {"apiVersion": "v1", "kind": "List", "items": objects},
        "overfull.json": {"assignment": [0, 0, 0], "node_types": [0]},
    }
    for name, document in files.items():
        Path(name).write_text(json.dumps(document))
    Path(f"{NAME}.py").write_text(f"def pack(sizes, capacity):\n    raise ValueError({NAME!r})\n")
    cli("run", "many.json", "-s", "ffd", "--out", NAME)


TABLES = [
    ["pack", "one.json", "-s", "ffd"],
    ["run", "many.json", "-s", "ffd", "--per-instance"],
    ["verify", "one.json", "overfull.json"],
    ["report", NAME, "--metric", "excess"],
    ["plan", "dump.json", "-s", "kube-default", "--out", NAME + "-plan"],
    ["explain", "dump.json", "web"],
    ["simulate", "dump.json", "-s", "kube-default", "--duration", "600", "--out", NAME + "-sim"],
]
OTHERS = [
    ["check", f"{NAME}.py", "--instances", "3"],
    ["hunt", "next-fit", "--optimum", "2", "--time-limit", "1", "--out", f"{NAME}.json"],
    ["tune", "train.json", "--generations", "1", "--population", "4", "--out", f"{NAME}.json"],
    ["list", "--plugin", f"{NAME}-missing.py"],
    ["generate", "uniform", "--out", f"{NAME}.json"],
    ["pack", f"{NAME}.txt"],
    ["pack", "one.json", "-s", NAME],
]


def assert_is_safe(text):
    assert not {c for c in text if unicodedata.category(c) in ("Cc", "Cf")} - {"\n"}
    assert "\nFORGED" not in text


@pytest.mark.usefixtures("_files")
@pytest.mark.parametrize("style", list(Format))
@pytest.mark.parametrize("arguments", TABLES, ids=lambda arguments: arguments[0])
def test_no_format_lets_a_name_steer_the_terminal(shown, arguments, style):
    text = shown([*arguments, "--format", style], "utf-8")
    assert_is_safe(text)
    assert "Error" not in text
    # A solution refers to its pods by index.
    assert "FORGED" in text or (arguments[0], style) == ("pack", "json")


@pytest.mark.usefixtures("_files")
@pytest.mark.parametrize("arguments", TABLES + OTHERS, ids=lambda arguments: arguments[0])
def test_every_command_escapes_names_for_an_ascii_terminal(shown, arguments):
    text = shown(arguments, "ascii")
    assert_is_safe(text)
    assert rf"{ESCAPED}e\u65e5" in text
    assert set(COMMANDS) == {one[0] for one in TABLES + OTHERS}


def test_commands_print_only_through_the_console():
    printing = {
        path.name
        for path in (ROOT / "packbench" / "cli").glob("*.py")
        for part in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(part, ast.Name) and part.id == "print"
    }
    assert printing == {"console.py"}


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "cp437"])
def test_bars_are_ascii_where_a_symbol_is_missing(shown, encoding):
    lines = shown(["pack", "3", "3", "--capacity", "8", "-s", "ffd"], encoding).split("\n")
    assert lines[:3] == [
        "nodes                       fill  used  waste  pods",
        "-----  -------------------------  ----  -----  ----",
        "    1  ###############.....  75%   6/8      2  2x3",
    ]
    assert lines[4].isascii()


@pytest.mark.parametrize("kind", [[], ["strategies"], ["generators"]])
def test_our_own_words_need_no_escape_in_ascii(shown, kind):
    assert "\\" not in shown(["list", *kind], "ascii")


def test_respelled_cells_stay_aligned():
    table = Table.of(["name"], ["±"], [["日本", "±0.5"], ["é" * 30 + "_07", "5 µs"]])
    assert render(table, width=22, encoding="ascii").split("\n") == [
        "name               +/-",
        "--------------  ------",
        r"\u65e5\u672c    +/-0.5",
        "eeeee...eee_07    5 us",
    ]
    assert r"$\pm$0.5" in render(table, Format.LATEX, encoding="ascii")


@pytest.mark.parametrize("name", [NAME, "a\rb", "می\u200cرود"])
def test_csv_and_json_in_a_pipe_keep_every_character(name):
    for style, parse in ((Format.CSV, csv.DictReader), (Format.JSON, json.load)):
        pipe = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
        write_records([{name: name}], style, pipe)
        written = io.StringIO(pipe.buffer.getvalue().decode(), newline="")
        assert list(parse(written)) == [{name: name}]


def environment(**settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("LC_", "PYTHONIO"))}
    return inherited | settings


def test_the_c_locale_gets_ascii():
    arguments = command("pack", 3, "--capacity", 4, "-s", "ffd")
    printed = subprocess.run(arguments, capture_output=True, env=environment(LANG="C"))
    assert b"###############.....  75%" in printed.stdout


def test_a_progress_bar_is_ascii_and_escapes_its_label():
    script = (
        "from packbench.cli.console import prepare_streams, progress, say\n"
        "prepare_streams()\n"
        "with progress(2) as update:\n"
        f"    update(1, {NAME + 'x' * 99!a})\n"
        "    say('2\\xd73')\n"
    )
    ours, theirs = pty.openpty()
    settings = environment(PYTHONIOENCODING="ascii", TERM="xterm", COLUMNS="100")
    subprocess.run([sys.executable, "-c", script], stderr=theirs, env=settings, check=True)
    os.close(theirs)
    text = os.read(ours, 65536).decode("ascii")
    os.close(ours)
    assert ESCAPED in text
    assert "2x3" in text
    assert "\\" not in text.replace(rf"{ESCAPED}e\u65e5", "").replace("\\\x1b", "")
