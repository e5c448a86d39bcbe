import argparse
import json
import tempfile
from pathlib import Path

from bench import converged, hosts, inventory
from bench.timing import compared, seconds
from hermes_host.commands.trial.container import FOLDER, Container
from hermesctl.base import table

TARGETS = {"no_change_converge": 0.9, "first_converge": 1.5, "probe": 1.0, "audit": 0.6}


def measure(scratch, runs, only_ratios):
    labs, ours, against = [], [], []
    for number in range(runs):
        labs.append(hosts.fresh(str(number), scratch))
        ours.append(seconds(labs[-1].converge))
        labs[-1].container.stop()
        by_hand = hosts.fresh(f"script{number}", scratch)
        against.append(seconds(hosts.install_script(by_hand)))
        by_hand.container.remove()
    labs[0].container.start()
    labs[0].converge()
    pairs = {"first_converge": compared("first_converge", ours, against)}
    pairs |= {"no_change_converge": converged.no_change_converge(labs[0], runs)} | converged.probe_and_audit(
        labs[0], runs
    )
    memory = converged.memory(labs[0])
    if not only_ratios:
        pairs |= converged.downtime(labs[0], runs) | inventory.tenfold(scratch, runs)
        for lab in labs[1:3]:
            lab.container.start()
            lab.converge()
        pairs["three_hosts"] = converged.several_hosts(labs[:3], runs)
        pairs["tenfold_host"] = converged.tenfold_host(labs[1], labs[2], runs)
    return {
        "schema": 1,
        "runs": runs,
        "ratios": {name: pairs[name]["ratio"] for name in TARGETS},
        "pairs": pairs,
        **memory,
    }


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench", description="It takes about half an hour.")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--quick", action="store_true", help="only the four ratios, from one run each")
    options = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            report = measure(Path(scratch), 1 if options.quick else 3, options.quick)
    finally:
        for folder in FOLDER.glob("bench-*"):
            Container(folder.name).remove()
    if options.json:
        print(json.dumps(report, indent=1))
        return
    rows = [(name, *list(pair.values())[:3], TARGETS.get(name, "")) for name, pair in report["pairs"].items()]
    print(table.render(("", "RATIO", "OURS (s)", "AGAINST (s)", "AT MOST"), rows))
    print(f"Peak MB: {report['peak_mb']}. Resident processes: {report['resident_processes']}.")


main()
