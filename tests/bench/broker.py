"""What the broker costs a turn, a download and a converge."""

from bench import turns
from bench.timing import compared, seconds
from hermes_host.commands.try_.container import Container
from support import by_name, declare, scenario, templates
from support.lab import Lab, call

_MODEL = {"provider": "lab", "model": "mine", "base_url": "https://models.example/v1", "key_env": "MODEL_KEY"}
_SECRETS = {"MODEL_KEY": "model-secret-1", "TELEGRAM_BOT_TOKEN": "100000000:bot-secret-1", "LAB_KEY": "lab-secret-1"}
_DOWNLOAD = """. /etc/hermes/.env; curl -sf -o /dev/null -H "Authorization: $LAB_KEY" 'https://komodo.example/big?{}'"""


def _host(name, scratch, **more):
    container = Container(f"bench-{name}")
    container.is_volatile = False
    container.remove()
    container.create(offline=True, layers=templates.with_base_packages())
    scenario.furnish(container)
    (scratch / name).mkdir()
    lab = Lab("workloads", scratch / name, container.name)
    by_name.serve(lab)
    plain = {"config": {"display": {"tool_progress": "off"}}, "env": {"HERMES_TELEGRAM_DISABLE_FALLBACK_IPS": 1}}
    lab.settings = declare.lean(models=[_MODEL], secrets=dict(_SECRETS), audit={"minutes": 600}, **plain, **more)
    lab.converge()
    return lab


def overhead(scratch, runs):
    """Two hosts that differ only in the broker take turns. Both reach the model and Telegram by TLS."""
    labs = (
        _host("brokered", scratch, broker={"secrets": {"LAB_KEY": "https://komodo.example"}}),
        _host("direct", scratch),
    )
    orders = "".join(call("terminal", command=f"echo {number}") for number in range(3))

    def side_by_side(name, time, times):
        samples = {lab: [] for lab in labs}
        for lab in [*labs, *reversed(labs)] * times:
            samples[lab].append(time(lab))
        return {name: compared(name, *samples.values())}

    for lab in labs:
        turns.seconds_of(lab, orders)  # to warm up
    pairs = side_by_side("broker_overhead", lambda lab: turns.seconds_of(lab, orders), 2 * runs)
    pairs |= side_by_side("broker_download", lambda lab: seconds(lambda: lab.as_agent(_DOWNLOAD.format(250))), 2)
    peak = labs[0].sh("grep VmHWM /proc/$(systemctl show --value -p MainPID hermes-broker)/status")
    pairs |= side_by_side("broker_no_change", lambda lab: seconds(lab.converge), runs)
    for lab in labs:
        lab.container.remove()
    return pairs, round(int(peak.split()[1]) * 1024 / 1e6)
