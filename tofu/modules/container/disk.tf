# The provider would grow the disk and then write all of `rootfs` again. Proxmox refuses that for a protected guest,
# and for any other it turns off the disk's replication and ACLs. So the container ignores its disk, and this grows it.
resource "terraform_data" "disk" {
  triggers_replace = { size = tonumber(local.lxc.disk) }

  provisioner "local-exec" {
    command = proxmox_virtual_environment_container.this.disk[0].size >= local.lxc.disk ? "true" : <<-SHELL
      hermes-host run-grow-disk ${local.lxc.node} ${local.lxc.vmid} ${local.lxc.disk} ||
        { echo "To grow it by hand, run on ${local.lxc.node}: pct resize ${local.lxc.vmid} rootfs ${local.lxc.disk}G"; exit 1; }
    SHELL
  }
}
