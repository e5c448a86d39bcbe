# Reads each host's lxc block as Ansible would. hermes_host.inventory.literal refuses what the two would read
# differently, and a property test holds them together.
# The file may hold secrets, so nothing but lxc blocks and ports leaves this module, in a value or in a message.

variable "path" {
  type = string
}

locals {
  # yamldecode stops at some things that Ansible takes, wherever in the file they are. They are swapped for others
  # that leave its structure alone. swaps.json is generated from hermes_host.inventory.tofu_yaml, which has the reasons.
  swaps = [for swap in jsondecode(file("${path.module}/swaps.json")) : { from = "/${swap[0]}/", to = swap[1] }]
  text = replace(replace(replace(replace(replace(file(var.path),
    local.swaps[0].from, local.swaps[0].to),
    local.swaps[1].from, local.swaps[1].to),
    local.swaps[2].from, local.swaps[2].to),
    local.swaps[3].from, local.swaps[3].to),
    local.swaps[4].from, local.swaps[4].to
  )
  document = try(yamldecode(local.text), null)
  groups   = [try(merge(local.document.hermes_hosts), {}), try(merge(local.document.all.children.hermes_hosts), {})]
  shared   = merge([for group in local.groups : try(merge(group.vars), {})]...)

  entries = [
    for group in local.groups : {
      for name, host in try(merge(group.hosts), {}) :
      name => try(merge(concat(reverse(flatten([try(host._merge, [])])), [host])...), {})
    }
  ]
  hosts = {
    for name in keys(merge(local.entries...)) :
    name => merge(try(merge(local.entries[0][name]), {}), try(merge(local.entries[1][name]), {}))
  }
  containers = {
    for name, host in local.hosts : name => try({
      for key, value in merge(concat(reverse(flatten([try(host.lxc._merge, [])])), [host.lxc])...) :
      key => jsondecode(replace(jsonencode(value), local.swaps[2].to, "?")) if key != "_merge"
    }, {}) if try(host.lxc, null) != null
  }
}

output "containers" {
  value = local.containers

  precondition {
    condition     = length(local.problems) == 0
    error_message = join("\n", formatlist("%s: %s", var.path, local.problems))
  }
}

# Those that a host serves to the network. `validate` makes sure that Ansible reads the same.
output "ports" {
  value = {
    for name, host in { for name in keys(local.containers) : name => merge(local.shared, local.hosts[name]) } :
    name => flatten([
      try(host.hermes_alerts.metrics == true, false) ? [9100] : [],
      try(startswith(host.hermes_api.listen, "127.") ? [] : [tonumber(regex("^[0-9.]+:([0-9]+)$", host.hermes_api.listen)[0])], []),
    ])
  }
}
