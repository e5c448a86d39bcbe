import json

import pytest

from hermesctl.commands import wrapper
from support import tools

OPTIONS = """
import json
from hermes_cli._parser import build_top_level_parser
actions = build_top_level_parser()[0]._actions
print(json.dumps({name: each.nargs != 0 for each in actions for name in each.option_strings}))
"""


@pytest.mark.parametrize(
    "line",
    [
        *(
            "gateway",
            "gateway restart",
            "gateway ensure --json",
            "--yolo gateway run",
            "update",
            "-p x chat",
            "chat --profile=x",
        ),
        *("-m x gateway run", "--provider p update", "--model=x update", "-mx update", "-c --yolo update"),
        *("--prov p update", "--unheard-of update", "-z hello update", "gateway --unheard-of x run", "-- update"),
    ],
)
def test_it_refuses_a_second_gateway_home_or_release(line):
    assert wrapper.why_refused(line.split())


@pytest.mark.parametrize(
    "line",
    [
        *("", "gateway status", "gateway --help", "-z update", "profile list", "skills update", "-m update chat"),
        *("--yolo skills update", "-m x gateway status", "-c update", "gateway status --deep", "chat -q update"),
        *("gateway --accept-hooks status", "-s gateway"),
    ],
)
def test_it_passes_the_rest(line):
    assert wrapper.why_refused(line.split()) is None


def test_it_knows_which_of_hermes_options_take_a_value(home):
    takes_a_value = json.loads(tools.run(home.venv / "bin/python", "-Ic", OPTIONS, env=home.env))
    ours = dict.fromkeys(wrapper.VALUED, True) | dict.fromkeys((*wrapper.SWITCHES, "-h", "--help"), False)
    assert takes_a_value == {name: ours.get(name) for name in takes_a_value}
