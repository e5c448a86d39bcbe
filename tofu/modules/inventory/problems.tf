locals {
  # The last of two equal keys wins without a word. With a number on every key, both are there to be counted.
  numbered = try(yamldecode(join("", [
    for index, piece in regexall("(?s).*?\\w:\\s|.+", local.text) : replace(piece, "/:(\\s)$/", "~${index}:$${1}")
  ])), {})
  groups     = [for key, group in local.numbered : group if startswith(key, "hermes_hosts~")]
  host_lists = flatten([for group in local.groups : try([for key, hosts in group : hosts if startswith(key, "hosts~")], [])])
  host_maps  = flatten([for hosts in local.host_lists : try(values(hosts), [])])
  lxc_maps   = flatten([for host in local.host_maps : try([for key, lxc in host : lxc if startswith(key, "lxc~")], [])])
  repeated_keys = distinct(flatten([
    for mapping in concat([local.numbered], local.groups, local.host_lists, local.host_maps, local.lxc_maps) : [
      for name, uses in try({ for key in keys(mapping) : split("~", key)[0] => key... }, {}) : name if length(uses) > 1
    ]
  ]))

  # Other places from which Ansible would take an lxc block for one of our hosts.
  other_groups = merge(
    try({ for name, group in local.document : name => group if name != "hermes_hosts" }, {}),
    try(merge(local.document.all.children), {}),
  )
  variable_files = [
    for name in fileset(dirname(var.path), "{group_vars,host_vars}/**") : name
    if contains(concat(["all", "hermes_hosts"], keys(local.hosts)), replace(split("/", name)[1], "/\\.ya?ml$/", ""))
  ]
  lxc_elsewhere = anytrue(flatten([
    can(local.group.vars.lxc),
    can(local.document.all.vars.lxc),
    can(regex("\"lxc\":", jsonencode(local.group.children))),
    can(regex("\"lxc\":", jsonencode(local.other_groups.hermes_hosts))),
    [for group in values(local.other_groups) : [for name in keys(local.hosts) : can(group.hosts[name].lxc)]],
    [for name in local.variable_files : can(regex("(?m)^lxc:", file("${dirname(var.path)}/${name}")))],
  ]))
  merges_too_deep = anytrue(flatten([
    can(local.group.hosts._merge),
    [for host in values(local.hosts) : [
      for source in flatten([try(host.lxc._merge, []), can(host.lxc) ? [] : flatten([try(host._merge, [])])]) : can(source._merge)
    ]],
  ]))

  users = {
    for key in ["vmid", "ip", "mac"] : key => {
      for name, lxc in local.containers : split("/", tostring(lxc[key]))[0] => name...
      if try(tostring(lxc[key]) != null && lxc[key] != "dhcp", false)
    }
  }

  problems = local.document == null ? ["is not valid YAML. `hermes-host validate` gives the line."] : compact(flatten([
    local.group == null ? "has no top-level group hermes_hosts. Hosts stand at hermes_hosts.hosts.NAME." : "",
    [for name in local.repeated_keys : "${name}: is a duplicate key. Only the last would count; merge the two."],
    local.lxc_elsewhere ? "lxc: must stand at hermes_hosts.hosts.NAME.lxc and nowhere else, or Ansible would read another." : "",
    local.merges_too_deep ? "<<: merges whole hosts, or from another merge. Write that part out." : "",
    [for key, by_value in local.users : [
      for value, names in by_value : "lxc.${key}: ${join(" and ", names)} both use ${value}. Give each its own." if length(names) > 1
    ]],
  ]))
}
