# What a bare `tofu plan` refuses. `hermes-host validate` refuses each of these too, and more.

locals {
  # Two slips do not show in what yamldecode gives: the last of two equal keys wins, and 0644 is 644, where Ansible
  # has 420. So a copy gets a number on every key and a mark on such numbers. No value is taken from that copy.
  marked = try(yamldecode(join("", [
    for index, piece in regexall("(?s).*?\\w:\\s|.+", local.text) : replace(
      replace(piece, "/^([ \\t]*(?:[+]?0[0-9_]+|0[xo][0-9a-f]+|[0-9]+[.e][0-9]+))([\\s,}]|$)/", "$${1}~odd$${2}"),
      "/:(\\s)$/", "~${index}:$${1}"
    )
  ])), {})
  marked_alls     = try([for key, group in local.marked : group if startswith(key, "all~")], [])
  marked_children = flatten([for all in local.marked_alls : try([for key, each in all : each if startswith(key, "children~")], [])])
  marked_groups = flatten([
    for parent in concat([local.marked], local.marked_children) : try([for key, group in parent : group if startswith(key, "hermes_hosts~")], [])
  ])
  host_lists = flatten([for group in local.marked_groups : try([for key, hosts in group : hosts if startswith(key, "hosts~")], [])])
  host_maps  = flatten([for hosts in local.host_lists : try(values(hosts), [])])
  lxc_maps   = flatten([for host in local.host_maps : try([for key, lxc in host : lxc if startswith(key, "lxc~")], [])])
  repeated_keys = distinct(flatten([
    for mapping in concat([local.marked], local.marked_alls, local.marked_children, local.marked_groups, local.host_lists, local.host_maps, local.lxc_maps) : [
      for name, uses in try({ for key in keys(mapping) : replace(key, "/~[0-9]+$/", "") => key... }, {}) : name if length(uses) > 1
    ]
  ]))
  odd_numbers = distinct(flatten([
    for lxc in local.lxc_maps : try([for key, value in lxc : split("~", key)[0] if try(endswith(value, "~odd"), false)], [])
  ]))

  # Other places from which Ansible would take an lxc block for one of our hosts.
  top_groups   = try(values(local.document), [])
  child_groups = flatten([for group in local.top_groups : try(values(group.children), [])])
  # An owner's variable of that name is no matter to a host that has its own.
  inheriting = [for name, host in local.hosts : name if !can(host.lxc)]
  variable_files = [
    for name in fileset(dirname(var.path), "{group_vars,host_vars}/**") : name if contains(
      startswith(name, "host_vars") ? keys(local.containers) : length(local.inheriting) > 0 ? ["all", "hermes_hosts"] : [],
      replace(split("/", name)[1], "/\\.ya?ml$/", "")
    ) && can(regex("^[^.]*(\\.ya?ml)?$", name))
  ]
  lxc_elsewhere = anytrue(flatten([
    length(local.inheriting) > 0 && (try(local.shared.lxc, null) != null || try(local.document.all.vars.lxc, null) != null),
    [for group in local.groups : try([for child in values(group.children) : [for host in values(child.hosts) : try(host.lxc, null) != null]], [])],
    [for name in keys(local.containers) : length([for group in concat(local.top_groups, local.child_groups) : 1 if can(group.hosts[name].lxc)]) > 1],
    [for name in local.variable_files : can(regex("(?m)^lxc:", file("${dirname(var.path)}/${name}")))],
  ]))
  # What a merge takes from another merge is not seen, so a block would be incomplete.
  merges_too_deep = anytrue(flatten([
    [for group in local.groups : [for hosts in flatten([try(group.hosts._merge, [])]) : try([for host in values(hosts) : can(host.lxc)], [])]],
    [for name, host in local.hosts : [
      for source in flatten([try(host.lxc._merge, [])]) : [
        for deeper in flatten([try(source._merge, [])]) : try(length(setsubtract(keys(deeper), keys(local.containers[name]))) > 0, false)
      ]
    ]],
    [for group in local.groups : [
      for name in local.inheriting : [
        for source in flatten([try(group.hosts[name]._merge, [])]) : [for deeper in flatten([try(source._merge, [])]) : can(deeper.lxc)]
      ]
    ]],
  ]))

  users = {
    for key in ["vmid", "ip", "mac"] : key => {
      for name, lxc in local.containers : split("/", tostring(lxc[key]))[0] => name...
      if try(tostring(lxc[key]) != null && lxc[key] != "dhcp", false)
    }
  }

  problems = local.document == null ? ["is not valid YAML. `hermes-host validate` gives the line."] : compact(flatten([
    length(merge(local.groups...)) == 0 ? "has no group hermes_hosts, at the top level or right under all.children." : "",
    [for name in local.repeated_keys : "${name}: is a duplicate key. Only the last would count; merge the two."],
    [for name in local.odd_numbers : "lxc.${name}: would be read differently by Ansible. Write it in plain digits."],
    local.lxc_elsewhere ? "lxc: must stand at hermes_hosts.hosts.NAME.lxc and nowhere else, or Ansible would read another." : "",
    local.merges_too_deep ? "<<: merges whole hosts, or from another merge. Write that part out." : "",
    [for key, by_value in local.users : [
      for value, names in by_value : "lxc.${key}: ${join(" and ", names)} both use ${value}. Give each its own." if length(names) > 1
    ]],
  ]))
}
