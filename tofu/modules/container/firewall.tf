# Destroying this resource would leave the firewall on, so it stays and is switched instead.
resource "proxmox_virtual_environment_firewall_options" "this" {
  node_name     = proxmox_virtual_environment_container.this.node_name
  container_id  = proxmox_virtual_environment_container.this.vm_id
  enabled       = local.lxc.firewall
  dhcp          = local.dhcp
  ndp           = true
  input_policy  = "DROP"
  output_policy = "ACCEPT"
}

resource "proxmox_virtual_environment_firewall_rules" "this" {
  count = length(local.lxc.ssh_from) > 0 ? 1 : 0

  node_name    = proxmox_virtual_environment_container.this.node_name
  container_id = proxmox_virtual_environment_container.this.vm_id

  dynamic "rule" {
    for_each = local.lxc.ssh_from
    content {
      type   = "in"
      action = "ACCEPT"
      macro  = "SSH"
      source = rule.value
    }
  }
}
