"""The calls of bpg/proxmox 0.111.1, as read from its source, with those of its habits that have tripped our module."""

import json
import os
import re
import ssl
import urllib.error
import urllib.request
from functools import cache
from urllib.parse import quote, urlencode


class Refused(Exception):
    pass


@cache
def opener():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if trusted := os.environ.get("SSL_CERT_FILE"):
        context.load_verify_locations(trusted)
    return urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))


def call(method, path, given=()):
    pairs = {name: int(value) if isinstance(value, bool) else value for name, value in dict(given).items()}
    form = urlencode({name: value for name, value in pairs.items() if value not in (None, "")}, doseq=True)
    url = f"{os.environ['PROXMOX_VE_ENDPOINT'].rstrip('/')}/api2/json/{path}"
    url, body = (f"{url}?{form}", None) if method in ("GET", "DELETE") else (url, form.encode())
    login = {"Authorization": f"PVEAPIToken={os.environ['PROXMOX_VE_API_TOKEN']}"}
    try:
        answer = json.load(opener().open(urllib.request.Request(url, body, login, method=method)))["data"]
    except urllib.error.URLError as error:
        raise Refused(f"{method} {path}: {error} {error.read().decode() if hasattr(error, 'read') else ''}") from None
    if str(answer).startswith("UPID:"):
        ended = call("GET", f"nodes/{answer.split(':')[1]}/tasks/{quote(answer)}/status")["exitstatus"]
        if not ended.startswith(("OK", "WARNINGS")):
            raise Refused(f"{method} {path}: {ended}")
    return answer


def parts(text):
    return {name: value for name, _, value in (part.partition("=") for part in text.split(","))}


def joined(given):
    return ",".join(f"{name}={int(value) if value is True else value}" for name, value in given.items() if value)


def first(blocks):
    return blocks[0] if blocks else {}


class Container:
    def named(self, name):
        node, vmid = name.split("/")
        return {"node_name": node, "vm_id": int(vmid)}

    def path(self, state):
        return f"nodes/{state['node_name']}/lxc/{state['vm_id']}"

    def settings(self, state):
        start, card = state["initialization"][0], state["network_interface"][0]
        ipv4, ipv6 = (first(start["ip_config"][0][family]) for family in ("ipv4", "ipv6"))
        network = {
            "name": card["name"],
            "bridge": card["bridge"],
            "tag": card["vlan_id"],
            "hwaddr": card["mac_address"],
        }
        network |= {
            "firewall": card["firewall"],
            "ip": ipv4["address"],
            "gw": ipv4["gateway"],
            "ip6": ipv6.get("address"),
        }
        return {
            "description": state["description"],
            "tags": ";".join(state["tags"] or ()),
            "protection": state["protection"],
            "onboot": state["start_on_boot"],
            "cores": state["cpu"][0]["cores"],
            "memory": state["memory"][0]["dedicated"],
            "swap": state["memory"][0]["swap"],
            "hostname": start["hostname"],
            "nameserver": " ".join(first(start["dns"]).get("servers") or ()),
            "searchdomain": first(start["dns"]).get("domain") or "",
            "net0": joined(network),
            "startup": "".join(f"order={each['order']}" for each in state["startup"]),
            "hookscript": state["hook_script_file_id"],
        }

    def create(self, new):
        call("GET", "version")
        fixed = {"console": 1, "cmode": "tty", "tty": 2, "arch": "amd64", "cpulimit": 0, "template": 0, "start": 1}
        system, disk = new["operating_system"][0], new["disk"][0]
        own = {"vmid": new["vm_id"], "ostemplate": system["template_file_id"], "ostype": system["type"]}
        own |= {"unprivileged": new["unprivileged"], "features": joined(new["features"][0])}
        own |= {"rootfs": f"volume={disk['datastore_id']}:{disk['size']}"}
        own["ssh-public-keys"] = "\n".join(first(new["initialization"][0]["user_account"]).get("keys", ()))
        call("POST", f"nodes/{new['node_name']}/lxc", fixed | own | self.settings(new))

    def read(self, state):
        try:
            config = call("GET", f"{self.path(state)}/config")
        except Refused as refusal:
            if "does not exist" in str(refusal):  # also for one that is on another node
                return None
            raise
        call("GET", f"{self.path(state)}/status/current")
        leased = {each["name"]: each.get("inet", "") for each in call("GET", f"{self.path(state)}/interfaces") or ()}
        cards = [parts(value) for name, value in sorted(config.items()) if re.fullmatch(r"net\d", name)]
        servers, domain = config.get("nameserver", "").split(), config.get("searchdomain", "")
        return state | {
            "id": str(state["vm_id"]),
            "ipv4": {name: address.split("/")[0] for name, address in leased.items() if address and name != "lo"},
            "description": config.get("description", ""),
            "tags": config["tags"].split(";") if config.get("tags") else [],
            "unprivileged": bool(config.get("unprivileged")),
            "protection": bool(config.get("protection")),
            "start_on_boot": bool(config.get("onboot")),
            "hook_script_file_id": config.get("hookscript", ""),
            "environment_variables": parts(config["env"]) if "env" in config else None,
            "operating_system": [
                {"template_file_id": "", **first(state["operating_system"]), "type": config["ostype"]}
            ],
            "features": [{"nesting": "nesting=1" in config.get("features", "")}],
            "cpu": [{"cores": config.get("cores", 1)}],
            "memory": [{"dedicated": config["memory"], "swap": config["swap"]}],
            "disk": [
                {"datastore_id": config["rootfs"].split(":")[0], "size": int(parts(config["rootfs"])["size"][:-1])}
            ],
            "network_interface": [
                {"name": card["name"], "bridge": card["bridge"], "vlan_id": int(card.get("tag", 0))}
                | {"mac_address": card.get("hwaddr", ""), "firewall": card.get("firewall") == "1"}
                for card in cards
            ],
            "initialization": [
                {
                    "hostname": config["hostname"],
                    "ip_config": [
                        {"ipv4": [{"address": card.get("ip", ""), "gateway": card.get("gw", "")}]}
                        | {"ipv6": [{"address": card["ip6"], "gateway": ""}] if "ip6" in card else []}
                        for card in cards
                    ],
                    "dns": [{"servers": servers, "domain": domain}] if servers or domain else [],
                    "user_account": first(state["initialization"]).get("user_account"),
                }
            ],
            "startup": [{"order": int(parts(config["startup"])["order"])}] if "startup" in config else [],
            "console": [] if config.get("console") else [{"enabled": False}],
            "mount_point": [{"volume": value} for name, value in config.items() if name.startswith("mp")],
            "device_passthrough": [{"path": value} for name, value in config.items() if name.startswith("dev")],
            "idmap": [{"type": "uid"} for name, _ in config.get("lxc", ()) if name == "lxc.idmap"],
        }

    def update(self, old, new):
        path, before, after = self.path(new), self.settings(old), self.settings(new)
        changed = {name: value for name, value in after.items() if value != before[name]}
        deleted = [name for name, value in changed.items() if value in (None, "")]
        if old["idmap"] != new["idmap"]:
            raise Refused("an id map is changed over SSH")
        if "cores" in changed:
            changed["arch"], deleted = "amd64", [*deleted, "cpulimit"]
        if "net0" in changed or old["network_interface"] != new["network_interface"]:
            changed["net0"], deleted = after["net0"], [*deleted, *(f"net{number}" for number in range(1, 10))]
        if old["disk"] != new["disk"]:
            size = f"{new['disk'][0]['size']}G"
            call("PUT", f"{path}/resize", {"disk": "rootfs", "size": size})
            changed["rootfs"] = call("GET", f"{path}/config")["rootfs"] + ",acl=0,quota=0,replicate=0"
        call("PUT", f"{path}/config", changed | {"delete": deleted})
        if changed.keys() & {"memory", "swap", "hostname", "nameserver", "searchdomain", "net0"}:
            call("POST", f"{path}/status/reboot")

    def delete(self, old):
        call("POST", f"{self.path(old)}/status/shutdown", {"forceStop": 1})
        call("DELETE", self.path(old))


class Download:
    def path(self, state):
        return f"nodes/{state['node_name']}/storage/{state['datastore_id']}"

    def create(self, new):
        call("GET", f"nodes/{new['node_name']}/query-url-metadata", {"url": new["url"]})
        given = {"content": new["content_type"], "url": new["url"], "filename": new["file_name"]}
        given |= {"checksum": new["checksum"], "checksum-algorithm": new["checksum_algorithm"]}
        call("POST", f"{self.path(new)}/download-url", given)
        if not self.read(new):
            raise Refused("the file that was downloaded is not there")

    def read(self, state):
        volume = f"{state['datastore_id']}:vztmpl/{state['file_name']}"
        is_there = volume in [each["volid"] for each in call("GET", f"{self.path(state)}/content")]
        return state | {"id": volume} if is_there else None

    def delete(self, old):
        call("DELETE", f"{self.path(old)}/content/{old['id']}")


class Firewall:
    def path(self, state):
        return f"nodes/{state['node_name']}/lxc/{state['container_id']}/firewall"

    def named(self, name):
        _, node, vmid = name.split("/")
        return {"node_name": node, "container_id": int(vmid)}


class Options(Firewall):
    NAMES = (("enabled", "enable"), ("input_policy", "policy_in"), ("output_policy", "policy_out"))
    NAMES += (("dhcp", "dhcp"), ("ndp", "ndp"), ("radv", "radv"))

    def create(self, new):
        fixed = {"macfilter": 1, "ipfilter": 0, "log_level_in": "nolog", "log_level_out": "nolog"}
        call("PUT", f"{self.path(new)}/options", fixed | {theirs: new[ours] for ours, theirs in self.NAMES})

    def update(self, _, new):
        self.create(new)

    def read(self, state):
        found = call("GET", f"{self.path(state)}/options")  # what is absent keeps its old value
        read = {ours: type(state[ours])(found[theirs]) for ours, theirs in self.NAMES if theirs in found}
        return state | read | {"id": "options"}

    def delete(self, old):
        """Changes nothing in Proxmox."""


class Rules(Firewall):
    def create(self, new):
        if call("GET", f"{self.path(new)}/rules"):
            raise Refused("the guest has rules already")
        for rule in reversed(new["rule"]):  # each goes to the top
            call("POST", f"{self.path(new)}/rules", rule | {"enable": 1})

    def update(self, old, new):
        self.delete(old)
        self.create(new)

    def read(self, state):
        names = ("type", "action", "macro", "source", "proto", "dport")
        rules = [{name: each.get(name, "") for name in names} for each in call("GET", f"{self.path(state)}/rules")]
        return state | {"id": "rules", "rule": rules}

    def delete(self, old):
        for _ in call("GET", f"{self.path(old)}/rules"):
            call("DELETE", f"{self.path(old)}/rules/0")


class Job:
    def named(self, name):
        return {"id": name}

    def settings(self, state):
        plain = {name: state[name] for name in ("storage", "schedule", "mode", "compress")}
        return plain | {"vmid": ",".join(state["vmid"]), "prune-backups": joined(state["prune_backups"])}

    def create(self, new):
        call("POST", "cluster/backup", self.settings(new) | {"id": new["id"]})

    def update(self, _, new):
        call("PUT", f"cluster/backup/{new['id']}", self.settings(new))

    def read(self, state):
        found = call("GET", f"cluster/backup/{state['id']}")  # the 400 for a missing one is not taken for "gone"
        plain = {name: found.get(name) for name in ("storage", "schedule", "mode", "compress")}
        return state | plain | {"vmid": found["vmid"].split(","), "prune_backups": parts(found["prune-backups"])}

    def delete(self, old):
        call("DELETE", f"cluster/backup/{old['id']}")


KINDS = {
    "proxmox_virtual_environment_container": Container(),
    "proxmox_download_file": Download(),
    "proxmox_virtual_environment_firewall_options": Options(),
    "proxmox_virtual_environment_firewall_rules": Rules(),
    "proxmox_backup_job": Job(),
}
