"""Inventories put together by chance, from the things on which YAML readers are known to differ."""

import textwrap

ELSEWHERE = (
    *(
        "{threshold: 0.5}",
        "[0644, 1e3, 0x1F, 1_000, 3:00]",
        "{prompt: What is new?}",
        "[http://a.example/?b=c, a ? b??]",
    ),
    *("!unsafe '{{ a }}'", "&kept !unsafe b", "!unsafe {a: b}", "!vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  01", "y"),
    *("!vault-encrypted |\n  $ANSIBLE_VAULT;1.1;AES256\n  01", '"a\\/b \\\\/"', "2026-01-01", "{1: a, y: b, 0.5: c}"),
    *("|\n  !unsafe first\n  cat <<: EOF\n  ? a: 1\n  a: 1\n  lxc: 010", '{"<<": 1}', "\n  ? a\n  : b", "'a: b: c'"),
    *("{<<: [{a: 1}, {b: 2}]}", "{lxc: {vmid: 1}}", ".inf", "é😀", "!!str 1", "a # b: 1", ">-\n  a: 07\n\n  b?"),
    *(".nan", "{~: 1}", "! a", "!!set {a}", "!!float 1:30", "0x" + "f" * 40, "0x" + "f" * 16),
)
SETTINGS = (
    *("disk: 30", "memory: '8192'", "swap: 0", "tags: [a, b]", "tags: a", "tags: []", "dns: [fd00::1]", "vlan:"),
    *("protection: no", "start_on_boot: Off", "backup_schedule: 3:00", "backup_schedule: 03:00", "tags: ['y', '1e3']"),
    *("ssh_keys: ['ssh-ed25519 AAAA who? a: 01']", "template_sha512: 0" + "a" * 127, "search_domain: a.example"),
    *("storage: !unsafe tank", "firewall: yes", "start_order: 0", 'bridge: "vmbr1"'),
    *("tags: [n]", "tags: [1e3]", "cores: 010", "memory: 8_192", "swap: 0x10", "search_domain: 2026-1-1", "vlan: +5"),
    *("bridge: \"{{ 'vmbr1' }}\"", "ssh_keys: ['ssh-ed25519 AAAA !unsafe']", "disk: 30.0", "protection: y"),
)


def make(chance):
    def below(key, body):
        return f"{key}:\n{textwrap.indent(body, '  ')}\n"

    def host(number):
        address = chance.choice(
            ["dhcp", f"192.0.2.{number + 2}/24", f"192.0.2.{number + 2}/{chance.choice([24, 31, 32, 0])}"][
                : chance.choice([2, 2, 3])
            ]
        )
        lines = [f"vmid: {200 + number}", f"ip: {address}", chance.choice(["node: pve", "<<: *a", "<<: [*b, *a]"])]
        lines += chance.sample(SETTINGS, chance.choice([0, 1, 1, 2]))
        chance.shuffle(lines)
        block = chance.choice([f"lxc: {{{', '.join(lines)}}}\n", below("lxc", "\n".join(lines))])
        parts = [block * (chance.random() < 0.9), f"mine{number}: {chance.choice(ELSEWHERE)}\n", "<<: *c\n"]
        chance.shuffle(parts)
        return below(chance.choice([f"h{number}"] * 12 + [f"'h-{number}'", "y", f"h{number}:22"]), "".join(parts))

    shared = "a: &a {node: pve, disk: 9}\nb: &b {cores: 4, disk: 8}\nc: &c {hermes_posture: personal}\n"
    shared += f"hermes_models: [{{provider: openai-codex, model: m}}]\nmine: {chance.choice(ELSEWHERE)}"
    group = below("vars", shared) + below("hosts", "".join(map(host, range(chance.choice([1, 1, 2])))))
    text = chance.choice(
        [
            below("hermes_hosts", group),
            below("all", below("children", below("hermes_hosts", group))),
            below("hermes_hosts", group) + "all: {children: {hermes_hosts: , lxc: {hosts: {h0: }}}}\n",
        ]
    )
    return chance.choice(
        [
            *[text] * 3,
            f"%YAML 1.{chance.choice('1112')}\n---\n{text}...\n",
            text.replace("\n", "\r"),
            "\ufeff" + text.replace("\n", "\r\n"),
        ]
    )
