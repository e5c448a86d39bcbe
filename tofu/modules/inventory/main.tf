# Reads each host's lxc block as Ansible would, and refuses what the two would read differently.
# The file may hold secrets, so nothing but lxc blocks leaves this module, in a value or in a message.

variable "path" {
  type = string
}

locals {
  # yamldecode knows none of Ansible's tags. It lets a `<<` merge win over the keys above it, so merges are done below.
  # It reads 0644 as decimal, and Ansible as octal, so such a number is spoilt here for the check to refuse.
  text = replace(replace(replace(file(var.path),
    "/!(vault|unsafe)\\b/", ""),
    "/<<[ \\t]*:/", "_merge:"),
    "/(:[ \\t]+)([+]?0[0-9a-fox_]+|[0-9]+[.e][0-9]+)(\\s|[,}]|$)/", "$${1}$${2}?$${3}"
  )
  document = try(yamldecode(local.text), null)
  group    = try(local.document.hermes_hosts, null)

  hosts = {
    for name, host in try(merge(local.group.hosts), {}) :
    name => try(merge(concat(reverse(flatten([try(host._merge, [])])), [host])...), {}) if host != null
  }
  containers = {
    for name, host in local.hosts : name => try({
      for key, value in merge(concat(reverse(flatten([try(host.lxc._merge, [])])), [host.lxc])...) :
      key => value if key != "_merge"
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
