# Destroying a guest deletes its firewall, and the provider does not notice that the options are gone. They cannot
# name the container itself as their trigger, as one that is merely created triggers nothing.
resource "terraform_data" "creation" {
  triggers_replace = proxmox_virtual_environment_container.this.id
}

# Destroying this resource would leave the firewall on, so it stays and is switched instead.
resource "proxmox_virtual_environment_firewall_options" "this" {
  node_name    = proxmox_virtual_environment_container.this.node_name
  container_id = proxmox_virtual_environment_container.this.vm_id
  enabled      = local.lxc.firewall
  dhcp         = local.dhcp
  ndp          = true
  input_policy = "DROP"
  radv         = false # as in Proxmox. The provider would let the guest announce itself as a router

  output_policy = lookup(var.added.options, "policy_out", "ACCEPT")
  ipfilter      = lookup(var.added.options, "ipfilter", "0") == "1" ? true : null
  log_level_in  = lookup(var.added.options, "log_level_in", null)
  log_level_out = lookup(var.added.options, "log_level_out", null)

  lifecycle {
    replace_triggered_by = [terraform_data.creation]
  }
}

resource "proxmox_virtual_environment_firewall_rules" "this" {
  count = length(local.lxc.ssh_from) + length(var.added.outbound) > 0 ? 1 : 0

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

  dynamic "rule" {
    for_each = setproduct(var.ports, local.lxc.ssh_from)
    content {
      type   = "in"
      action = "ACCEPT"
      proto  = "tcp"
      dport  = tostring(rule.value[0])
      source = rule.value[1]
    }
  }

  dynamic "rule" {
    for_each = var.added.outbound
    content {
      type    = "out"
      action  = rule.value.action
      enabled = lookup(rule.value, "enable", "0") != "0"
      comment = lookup(rule.value, "comment", null)
      dest    = lookup(rule.value, "dest", null)
      dport   = lookup(rule.value, "dport", null)
      iface   = lookup(rule.value, "iface", null)
      log     = lookup(rule.value, "log", null)
      macro   = lookup(rule.value, "macro", null)
      proto   = lookup(rule.value, "proto", null)
      source  = lookup(rule.value, "source", null)
      sport   = lookup(rule.value, "sport", null)
    }
  }
}
