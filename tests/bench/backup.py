"""`hermesctl backup` against bare restic, each into a repository of its own, with a history that has just changed."""

import copy
import shlex

from bench.converged import COST
from bench.timing import seconds, side_by_side
from support import restic

MEGABYTES = {"backup": 45, "backup_tenfold": 450}
_GROW = """
import os, random, sqlite3, sys
words = [os.urandom(4).hex() for _ in range(5000)]
with sqlite3.connect(".hermes/state.db", timeout=30) as db:
    db.execute("CREATE TABLE IF NOT EXISTS ballast (text)")
    while True:
        db.executemany("INSERT INTO ballast VALUES (?)", ([" ".join(random.choices(words, k=200))] for _ in range(20)))
        if db.execute("PRAGMA page_count").fetchone()[0] * 4096 > int(sys.argv[1]) * 1e6:
            break
db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
"""
_BARE = ("env", f"RESTIC_PASSWORD={restic.PASSWORD}", "restic", "--quiet", "--repo", "/srv/bare")


def measure(lab, runs):
    """The pairs, and the peak memory of the largest process on each side."""
    before = copy.deepcopy(lab.settings)
    lab.settings["hermes_backup"] = {"repository": "/srv/ours"}
    lab.settings["hermes_secrets"]["RESTIC_PASSWORD"] = restic.PASSWORD
    lab.sh("mkdir -p /srv/ours; mount --bind /srv/ours /srv/ours")  # a new repository must be on a mount
    lab.converge()
    lab.sh("cp -a /srv/ours /srv/bare")  # restic times its key to the machine, so two would differ in cost
    commands = {"ours": ("hermesctl", "backup"), "against": (*_BARE, "backup", "/home/hermes")}
    pairs, peaks = {}, {}
    for name, size in MEGABYTES.items():

        def after_a_change(side, name=name, size=size):
            lab.as_agent(shlex.join(["python3", "-c", _GROW, str(size)]))
            said = []
            taken = seconds(lambda: said.append(lab.container.run("python3", "-Ic", COST, *commands[side])))
            peaks.setdefault(name, {})[side] = round(float(said[0].split()[-1]) / 1000)
            return taken

        pairs[name] = side_by_side(name, "ours", "against", runs, after_a_change)
    lab.rows("DROP TABLE ballast")
    lab.rows("VACUUM")
    lab.settings = before
    lab.converge()
    lab.sh("umount /srv/ours")
    return pairs, peaks
