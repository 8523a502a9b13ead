"""Python's errors name Python's arguments, and the command line respells those as its flags."""

import ast
import re

import pytest
import typer
from support import ROOT

import packbench
from packbench.cli.console import as_flags
from packbench.cli.main import build_app

FLAGS = {
    flag
    for command in typer.main.get_command(build_app()).commands.values()
    for parameter in command.params
    for flag in parameter.opts
    if flag.startswith("--")
}


def strings_outside_the_command_line():
    """Yield the place and text of each string in the library, apart from docstrings."""
    for folder in ("packbench", "benchmarks", "cluster", "heuristics", "solvers"):
        for path in sorted((ROOT / folder).rglob("*.py")):
            if path.parent.name == "cli":
                continue
            nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            for node in nodes:
                is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
                if is_text and node not in docstrings:
                    yield f"{path.relative_to(ROOT)}:{node.lineno}", node.value


@pytest.fixture(scope="module")
def strings():
    return list(strings_outside_the_command_line())


def test_no_message_of_the_library_names_a_flag(strings):
    assert {"--capacity", "--instance", "--out"} <= FLAGS
    assert any("Add `capacity=`" in text for _, text in strings)
    named = [
        (place, flag) for place, text in strings for flag in re.findall(r"--[a-z][a-z-]+", text)
    ]
    assert [(place, flag) for place, flag in named if flag in FLAGS] == []


def test_each_argument_in_a_message_is_respelled_as_a_real_flag(strings):
    named = [(place, name) for place, text in strings for name in re.findall(r"`([a-z_]+)=", text)]
    assert [(place, name) for place, name in named if as_flags(f"`{name}=`") not in FLAGS] == []


@pytest.mark.parametrize(
    ("content", "arguments", "in_python", "on_the_command_line"),
    [
        ("size\n1", {}, "Add `capacity=`.", "Add --capacity."),
        ("5\n4\n1", {}, "add `capacity=`.", "add --capacity."),
        ("size\n1", {"capacity": "x"}, '`capacity=`: "x"', '--capacity: "x"'),
        ("1\n4\n1", {"capacity": 4}, '`input_format="list"`', "--input-format list"),
        (
            "cpu,memory\n1,2",
            {"capacity": 4},
            '`capacity="cpu=...,memory=..."`',
            "--capacity cpu=...,memory=...",
        ),
        (
            "size\n1",
            {"capacity": 4, "nodes": "nodes.csv"},
            "`capacity=` or `nodes=`",
            "--capacity or --nodes",
        ),
    ],
)
def test_an_error_is_spelled_for_its_caller(
    cli, saved, content, arguments, in_python, on_the_command_line
):
    path = saved(content)
    with pytest.raises(packbench.InputError, match=re.escape(in_python)):
        packbench.read(path, **arguments)
    flags = [f"--{name}={value}" for name, value in arguments.items()]
    assert on_the_command_line in cli("pack", path, *flags).err
