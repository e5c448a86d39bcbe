"""What comes from the owner's repository and what goes back to it, each at a usual and a large size."""

from bench.converged import up_no_change
from bench.timing import seconds, side_by_side
from hermesctl.base import files

_SIZES = {"": 3, "_large": 30}
_ADD_JOBS = """
import sys; from cron.jobs import create_job
for number in range(*map(int, sys.argv[1:])):
    create_job(f"Report on shelf {number}.", "every 9d", f"own{number}", deliver="local")
"""


def declared(lab, runs):
    """Time an `up` that has nothing to change, with a persona, files and skill folders against without them."""
    plain, pairs = lab.settings, {}

    def settled(settings):
        lab.settings = settings
        lab.converge()
        return seconds(lambda: up_no_change(lab))

    for size, count in _SIZES.items():
        more = {"hermes_soul": "Be brief.\n" * 10 * count, "hermes_files": {}, "hermes_skills": {}}
        for number in range(count):
            folder = lab.scratch / f"skill{number}"
            for name in ("SKILL.md", *(f"references/{each}.md" for each in range(9))):
                files.write(folder / name, "Look on the shelf first.\n" * 400)
            more["hermes_skills"][folder.name] = {"path": str(folder)}
            more["hermes_files"][f"notes/{number}"] = {"src": str(folder / "SKILL.md")}
        pairs[f"declared{size}"] = side_by_side(f"declared{size}", plain | more, plain, runs, settled)
    return pairs


def export(lab, runs):
    """Time `hermes-host export` of the agent's own jobs against a bare SSH command."""
    pairs, made = {}, 0
    for size, count in _SIZES.items():
        lab.in_hermes(_ADD_JOBS, str(made), str(made := count))

        def ours(last=f"own{count - 1}:"):
            assert last in lab.hermes_host("export", "hermes").stdout

        pairs[f"export{size}"] = side_by_side(f"export{size}", ours, lambda: lab.ssh("true"), runs)
    lab.in_hermes("from cron.jobs import *; [remove_job(job['id']) for job in list_jobs() if 'shelf' in job['prompt']]")
    return pairs
