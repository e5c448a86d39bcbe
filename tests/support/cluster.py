"""fakepve, with what it lacks of Proxmox: how grants are inherited, backup jobs, templates, and a node's age."""

import argparse
import re
import shlex

from fakepve import server
from fakepve.model import PveError, TaskError

from hermes_host.declaration import pins

TOKEN = "tofu@pve!ci"
SECRET = "token-secret-77ab"
_TEMPLATE_BYTES = 130_000_000


class Cluster(server.FakePve):
    """The token may do anything, until `take_all_rights`."""

    def __init__(self, host="127.0.0.1", port=0):
        super().__init__(host=host, port=port)
        self.apitokens[TOKEN] = SECRET
        self.add_node("corvus")
        self.roles, self.grants, self.jobs, self.vnets = {}, {}, {}, {}
        self.pve_container, self.name_server = "6.0.19", "192.0.2.53"
        self.templates = {pins.TEMPLATE_URL: pins.TEMPLATE_SHA512}

    def take_all_rights(self):
        self.acl, self.grants = {}, {}

    def pveum(self, printed):
        """Run the lines that were printed. Gives them."""
        parser = argparse.ArgumentParser()
        for name in ("kind", "verb", "name", "--privs", "--append", "--roles", "--users", "--tokens", "--propagate"):
            parser.add_argument(name)
        lines = re.findall(r"(?m)^ *pveum (.*)", printed)
        for words in map(shlex.split, lines):
            if words[:3] == ["user", "token", "add"]:
                assert words[3] in self.users, f"pveum would refuse: {words}"
                self.apitokens[f"{words[3]}!{words[4]}"] = SECRET
                continue
            if (line := parser.parse_args(words)).kind == "user":
                self.users[line.name] = None
            if line.kind == "role":
                assert (line.name in self.roles) == (line.verb == "modify"), f"pveum would refuse: {line}"
                self.roles[line.name] = {*self.roles.get(line.name, ()), *line.privs.split(",")}
            for holder in filter(None, (line.users, line.tokens)):
                granted = dict.fromkeys(line.roles.split(","), line.propagate != "0")
                self.grants.setdefault((holder, line.name), {}).update(granted)
        return lines

    def held(self, holder, path):
        """The nearest grant above replaces all others. A token has only what its user has too."""
        steps, found = path.rstrip("/").split("/"), set()
        for above in ("/".join(steps[:count]) or "/" for count in range(1, len(steps) + 1)):
            roles = [role for role, reaches in self.grants.get((holder, above), {}).items() if reaches or above == path]
            found = {name for role in roles for name in self.roles[role]} or found
        return found & self.held(holder.partition("!")[0], path) if "!" in holder else found

    def allowed(self, user, path, priv):
        return self.acl is None or priv in self.held(user, path)

    def destroy(self, vmid):
        """As `pct destroy --purge`."""
        self._drop(self.ct(vmid))
        self._purge(vmid)

    def _drop(self, ct):
        super()._drop(ct)
        self._fw()["guests"].pop(ct.vmid, None)
        self.grants = {key: roles for key, roles in self.grants.items() if key[1] != f"/vms/{ct.vmid}"}

    def _purge(self, vmid):
        self.jobs = {name: job for name, job in self.jobs.items() if job["vmid"] != str(vmid)}

    async def _lxc_destroy(self, user, values):
        task = await super()._lxc_destroy(user, values)
        if values.get("purge"):
            self._purge(values["vmid"])
        return task

    def bridge_path(self, name):
        return f"/sdn/zones/{self.vnets.get(name, 'localnetwork')}/{name}"

    async def answer(self, request, match, params, user, call=None):
        if isinstance(params.get("delete"), list):
            params["delete"] = ",".join(params["delete"])
        return await super().answer(request, match, params, user, call)

    async def synthesise(self, match, method, info, user, values):
        """For the calls that fakepve answers with filler."""
        match method, match.template.removeprefix("/nodes/{node}"):
            case "GET", "/access/roles":
                return [{"roleid": role, "privs": ",".join(names)} for role, names in self.roles.items()]
            case "GET", "/apt/versions":
                return [{"Package": "pve-container", "OldVersion": self.pve_container}]
            case "GET", "/dns":
                return {"dns1": self.name_server}
            case "GET", "/aplinfo":
                return [
                    {"package": "debian-13-standard", "architecture": url.split("_")[-1][:5]}
                    | {"location": url, "sha512sum": checksum}
                    for url, checksum in self.templates.items()
                ]
            case "GET", "/query-url-metadata":
                if values["url"] not in self.templates:
                    raise PveError(500, "invalid server response: '404 Not Found'")
                return {"filename": values["url"].rpartition("/")[2], "size": _TEMPLATE_BYTES}
            case "GET", "/network":
                usable = [path for _, path in self.grants if self.allowed(user, path, "SDN.Use")]
                return [
                    {"iface": each}
                    for each in ("vmbr0", *self.vnets)
                    if self.acl is None or any(f"{path}/".startswith(f"{self.bridge_path(each)}/") for path in usable)
                ]
            case "GET", "/cluster/sdn/vnets/{vnet}":
                if values["vnet"] not in self.vnets:
                    raise PveError(500, f"sdn '{values['vnet']}' does not exist")
                self.require(user, self.bridge_path(values["vnet"]), "SDN.Audit")
                return {"zone": self.vnets[values["vnet"]]}
            case "GET", "/cluster/backup":
                return list(self.jobs.values())
            case _, "/cluster/backup" | "/cluster/backup/{id}":
                return self._backup_job(method, user, values)
        return await super().synthesise(match, method, info, user, values)

    def _backup_job(self, method, user, values):
        name = values["id"]
        if (name in self.jobs) == (method == "POST"):
            reason = f"Job '{name}' already exists" if method == "POST" else f"No such job '{name}'"
            raise PveError(400, "Parameter verification failed.", {"id": reason})
        if method == "GET":
            return self.jobs[name]
        # An update is merged into the job. The token needs the right on the storage that it had, and that it gets.
        earlier, dropped = self.jobs.get(name, {}), values.pop("delete", "").split(",")
        job = {"type": "vzdump", "enabled": 1} | {key: earlier[key] for key in earlier.keys() - dropped} | values
        for each in filter(None, (earlier, job)):
            self.require(user, f"/storage/{each.get('storage', 'local')}", "Datastore.Allocate")
        if isinstance(kept := job.get("prune-backups"), str):  # Proxmox answers with what it has parsed
            job["prune-backups"] = dict(part.split("=") for part in kept.split(","))
        self.jobs[name] = job
        if method == "DELETE":
            del self.jobs[name]
        return None

    async def _fw_rule_get(self, scope, values, user):
        """Proxmox gives the position back as the text of the path, though it is a number in the list."""
        return await super()._fw_rule_get(scope, values, user) | {"pos": str(values["pos"])}

    async def _permissions(self, values, user):
        if self.acl is None:
            return await super()._permissions(values, user)
        return {values["path"]: dict.fromkeys(self.held(user, values["path"]), 1)}

    def _check_bridge(self, user, net):
        given = dict(part.split("=") for part in net.split(","))
        self.require(user, "/".join(filter(None, (self.bridge_path(given["bridge"]), given.get("tag")))), "SDN.Use")

    async def _download_url(self, request):
        user, (node, storage) = request[server.USER], map(request.match_info.get, ("node", "storage"))
        self.require(user, f"/storage/{storage}", "Datastore.AllocateTemplate")
        self.require(user, f"/nodes/{node}", "Sys.AccessNetwork")
        given = self._verify(request, await server.params(request))

        async def download():
            if self.templates.get(given["url"]) != given["checksum"]:
                raise TaskError("checksum mismatch")
            self.store_file(storage, re.sub("[+~]", "_", given["filename"]), _TEMPLATE_BYTES, "vztmpl")

        return server.ok(await self.task(node, "download", storage, user, download))

    async def _lxc_create(self, user, values):
        storage, _, name = values["ostemplate"].partition(":")
        if name not in self.storages[storage].get("volumes", ()) or self.pve_container == "6.0.9":
            raise PveError(500, "no such template, or an unsupported debian version")
        task = await super()._lxc_create(user, values | {"rootfs": values["rootfs"].removeprefix("volume=")})
        self.ct(int(values["vmid"])).config["ostype"] = values["ostype"]
        return task

    async def _lxc_interfaces(self, user, values):
        """A lease for an interface on DHCP, without the field `inet` that is due to go."""
        found = await super()._lxc_interfaces(user, values)
        lease = {"ip-address-type": "inet", "ip-address": self.lease(int(values["vmid"])), "prefix": "24"}
        for interface in found or ():
            interface["ip-addresses"] = interface["ip-addresses"] or [lease]
        return found

    def lease(self, vmid):
        return "192.0.2.77"
