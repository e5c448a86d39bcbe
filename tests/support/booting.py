"""The simulated cluster, with a real Debian 13 container behind each guest that it creates.

The cluster and the workstation share a network namespace of their own, in which a bridge stands for vmbr0.
"""

import asyncio
from urllib.parse import unquote

from fakepve.lxc import split_props

from support import templates, tools
from support.cluster import Cluster

NODE_ADDRESS = "198.18.0.1"  # of a range for tests, and it exists only in that namespace


class BootingCluster(Cluster):
    def __init__(self, outside, template=lambda container: None):
        """`outside` is an executor whose thread has this machine's network, from which a container gets packages.

        `template` puts into a new container what its template would hold.
        """
        super().__init__(host=NODE_ADDRESS, port=8006)
        self.containers, self._keys, self._outside, self._template = {}, {}, outside, template
        tools.run("sh", "-ec", f"ip link add vmbr0 up type bridge; ip address add {NODE_ADDRESS}/24 dev vmbr0")

    def lease(self, vmid):
        return f"198.18.0.{2 + vmid % 250}"

    def destroy(self, vmid):
        super().destroy(vmid)
        self.containers.pop(vmid).remove()

    async def _lxc_create(self, user, values):
        self._keys[int(values["vmid"])] = unquote(values.get("ssh-public-keys", ""))
        return await super()._lxc_create(user, values)

    async def _start_steps(self, ct, user, skiplock=False):
        await super()._start_steps(ct, user, skiplock)
        container = await self._on_the_node(self._boot, ct)
        self._plug_in(ct, container)

    async def _ct_powerdown(self, ct, timeout, force):
        await self._on_the_node(self.containers[ct.vmid].stop)
        await super()._ct_powerdown(ct, timeout, force)

    async def _ct_task(self, ct, ttype, user, body, **more):
        """Slow work belongs in the task, as on a node. Anywhere else, it would keep the API from answering."""

        async def with_the_container():
            outcome = await body()
            if ttype == "vzstop":
                await self._on_the_node(lambda: self.containers[ct.vmid].stop(cleanly=False))
            elif ttype == "vzdestroy":
                await self._on_the_node(self.containers.pop(ct.vmid).remove)
            return outcome

        return await super()._ct_task(ct, ttype, user, with_the_container, **more)

    async def _on_the_node(self, work, *arguments):
        return await asyncio.get_running_loop().run_in_executor(self._outside, work, *arguments)

    def _boot(self, ct):
        if container := self.containers.get(ct.vmid):
            container.start()
        else:
            container = self.containers[ct.vmid] = templates.Sharing(f"ct{ct.vmid}")
            container.remove()
            container.create(offline=True, layers=templates.with_libraries())
            container.put("/root/.ssh/authorized_keys", self._keys[ct.vmid].encode(), 0o600)
            self._template(container)
        container.put("/etc/hostname", f"{ct.config['hostname']}\n".encode())
        container.run("hostname", "--file", "/etc/hostname")
        return container

    def _plug_in(self, ct, container):
        declared, pid = split_props(ct.config["net0"])[1]["ip"], container.init_pid
        address = f"{self.lease(ct.vmid)}/24" if declared == "dhcp" else declared
        tools.run(
            "ip", "link", "add", f"veth{pid}", "up", "master", "vmbr0", "type", "veth", "peer", "eth0", "netns", pid
        )
        container.run("sh", "-ec", f"ip address add {address} dev eth0; ip link set eth0 up")
