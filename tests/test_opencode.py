import pytest

from hermesctl.base.errors import Failure
from hermesctl.commands import opencode


@pytest.mark.parametrize("line", ["run hi", "--log-level info run hi", "run --title a -- -m b", "mini"])
def test_the_model_is_always_named(line):
    assert " --model go/m" in " ".join(opencode.with_our_flags(line.split(), "go/m")).partition(" -- ")[0]


@pytest.mark.parametrize("line", ["run -m go/n hi", "run hi --model=go/n", "run -m go/m --model go/n", "mini -m go/n"])
def test_another_model_is_refused(line):
    with pytest.raises(Failure, match="runs only go/m"):
        opencode.with_our_flags(line.split(), "go/m")


def test_the_callers_own_flags_are_not_repeated():
    line = "run --auto --standalone --title=a --agent plan -m go/m#high hi"
    assert opencode.with_our_flags(line.split(), "go/m") == line.split()
