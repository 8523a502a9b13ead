import shutil

import pytest
import typer
from examples import shell
from support import ROOT

from packbench.cli.main import COMMANDS, build_app, load_command


def example_lines(name):
    text = load_command(name)[1].replace("\\\n", "")
    return [line.strip() for line in text.splitlines() if line.startswith("  ")]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_ends_with_an_example_of_the_command(cli, name):
    example = cli(name, "--help").out.partition("Example. ")[2]
    assert example.split() == load_command(name)[1].split()
    assert ["packbench", name] in [line.split()[:2] for line in example_lines(name)]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_described(name):
    parameters = typer.main.get_command(build_app()).commands[name].params
    assert parameters
    assert [one.name for one in parameters if not one.help] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMANDS)
def test_the_example_works(name):
    shutil.copytree(ROOT / "docs/example", "docs/example")
    for line in example_lines(name):
        printed, code = shell(line)
        assert code == 0, printed
