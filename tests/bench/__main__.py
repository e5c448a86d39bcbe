import argparse
import json
import tempfile
from pathlib import Path

from bench import action_log, backup, broker, converged, hosts, inventory, planning, repository, screening, turns
from bench.timing import compared, seconds
from hermes_host.commands.try_.container import FOLDER, Container
from hermesctl.base import table

TARGETS = {
    "first_converge": 1.15,
    "no_change_converge": 0.5,
    "one_change_converge": 1.0,
    "up_no_change": 0.6,
    "up_one_change": 1.0,
    "probe": 0.9,
    "audit": 0.5,
    "audit_anew": 1.1,
    "backup": 1.5,
    "actions_tenfold": 2,
    "turn_overhead": 1.05,
    "broker_overhead": 1.1,
}


def measure(scratch, runs, only_ratios):
    labs, ours, against = [], [], []
    for number in range(1 if only_ratios else runs):
        labs.append(hosts.fresh(str(number), scratch))
        ours.append(seconds(labs[-1].converge))
        labs[-1].container.stop()
        by_hand = hosts.fresh(f"script{number}", scratch)
        against.append(seconds(hosts.install_script(by_hand)))
        by_hand.container.remove()
    labs[0].container.start()
    labs[0].converge()
    pairs = {"first_converge": compared("first_converge", ours, against)}
    pairs |= converged.against_trivial_tasks(labs[0], runs) | converged.probe_and_audit(labs[0], runs)
    pairs |= turns.overhead(labs[0], runs)
    memory = converged.memory(labs[0]) | converged.minute_check(labs[0], runs)
    backups, memory["backup_peak_mb"] = backup.measure(labs[0], runs)
    pairs |= backups | planning.against_tofu(scratch, runs)
    pairs |= screening.workstation(scratch, runs) | screening.sync(labs[0], runs)
    readings, memory["actions_peak_mb"] = action_log.measure(labs[0], runs)
    pairs |= readings | repository.export(labs[0], runs) | repository.declared(labs[0], runs)
    brokered, memory["broker_peak_mb"] = broker.overhead(scratch, runs)
    pairs |= brokered
    if not only_ratios:
        pairs |= converged.downtime(labs[0], runs) | inventory.tenfold(scratch, runs)
        for lab in labs[1:3]:
            lab.container.start()
            lab.converge()
        pairs["three_hosts"] = converged.several_hosts(labs[:3], runs)
        pairs |= converged.tenfold_host(labs[1], labs[2], runs)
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
    parser.add_argument(
        "--quick", action="store_true", help="only the ratios with a target, and only one first converge"
    )
    options = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            report = measure(Path(scratch), 3, options.quick)
    finally:
        for folder in FOLDER.glob("bench-*"):
            Container(folder.name).remove()
    if options.json:
        print(json.dumps(report, indent=1))
        return
    rows = [(name, *list(pair.values())[:3], TARGETS.get(name, "")) for name, pair in report["pairs"].items()]
    print(table.render(("", "RATIO", "OURS (s)", "AGAINST (s)", "AT MOST"), rows))
    print(f"Peak MB: {report['peak_mb']}. Resident processes: {report['resident_processes']}.")
    print(f"Peak MB of a backup: {report['backup_peak_mb']}.")
    print(f"Peak MB of the broker through 1 GB: {report['broker_peak_mb']} (at most 100).")
    print(f"Peak MB of reading the action log's last day: {report['actions_peak_mb']} (at most 60).")
    print("A health check: {cpu_seconds} s of CPU (at most 0.5), {peak_mb} MB (40).".format_map(report["minute_check"]))


main()
