"""The agent's own SSH key."""

from hermesctl.base import files, process, typed
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.hermes import agent, ssh_keys


def apply(task: tasks.SshKey, run: Run) -> None:
    hosted, known = agent.hosted(), ssh_keys.read()
    key = hosted.ssh_key
    with hosted.acting():
        is_retired = ssh_keys.in_use(hosted) in known.retired
        if is_retired or not key.exists():
            if run.change(
                "replace the agent's SSH key, which is retired" if is_retired else "make the agent's SSH key"
            ):
                ssh_keys.put(hosted)
                run.note(f"The agent's new SSH key: {hosted.public_key()}")
        elif not hosted.public_key() and run.change("restore the public half of the agent's SSH key"):
            files.write(key.with_suffix(".pub"), process.output(["ssh-keygen", "-y", "-f", key]), 0o644)
    if (found := ssh_keys.in_use(hosted)) not in ("", *known.used, *known.retired):
        known.used.append(found)
        run.keep(layout.AGENT_KEYS, typed.dump(known))
