"""What must hold on each release for the agent of the upgrade scenario."""

import time

from support import forge
from support.lab import call, call_deferred

GUEST = 222
MCP_TOOL, MCP_ANSWER = "mcp__local__word", b"reached".hex()


def works(lab, release):
    for user in ({}, {"user": GUEST}):
        greeting = f"hello at {time.time()}"
        lab.reply(lab.tell(greeting, **user), f"You said: {greeting}")
        lab.wait_until_idle()
    assert "'terminal' does not exist" in lab.ask(call("terminal", command="id"), user=GUEST)
    refusal = lab.reply(lab.tell("/yolo", user=GUEST), "admin")["text"]
    assert "admin-only" in refusal.replace("_", "-")  # the build of 0.22.2 shows some replies as their keys

    # The CLI has the tool. That it gets an answer shows that the guest's very same call could have got one.
    order, refusal = (
        (call(MCP_TOOL), "does not exist")
        if release == "0.19.0"
        else (call_deferred(MCP_TOOL), "not available in this session")
    )
    assert MCP_ANSWER in lab.ssh("hermes", "chat", "-Qq", order).stdout
    assert refusal in lab.ask(order, user=GUEST)

    if release != "0.19.0":  # whose wheel has none
        assert "arXiv" in lab.ask(call("skill_view", name="arxiv"))
    lab.sh("hermesctl sync")
    assert forge.git(lab, "brain", "ls-tree -r --name-only main").split() == [
        *(".gitignore", "README.md", "SOUL.md", "memories/MEMORY.md", "memories/USER.md", "skills/homelab/SKILL.md")
    ]
    expected = ["posture.identity"] if release == "0.22.2" else []  # from 0.21.6 the agent owns its code
    findings = [each for each in lab.audit("--deep") if "openai-codex" not in each]  # a new host has no login yet
    assert [each.partition(":")[0] for each in findings] == expected, findings
