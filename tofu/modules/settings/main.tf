# Checks one lxc block and fills in its defaults. rules.json is generated from hermes_host.declaration.lxc.
# A typed variable would not do: it drops unknown keys without a word.

variable "name" {
  type = string
}

variable "lxc" {
  type = any
}

locals {
  rules = jsondecode(file("${path.module}/rules.json"))
  given = try({ for key, value in var.lxc : key => value if value != null }, {})
  known = { for key, value in local.given : key => value if contains(keys(local.rules), key) }

  # Each value as a list, so that one check serves for all kinds. A single item may stand for a list.
  items = { for key, value in local.known : key => flatten([value]) }
  fits = {
    for key, rule in local.rules : key => alltrue([
      rule.kind == "list" || can(tostring(local.known[key])),
      alltrue([
        for item in local.items[key] : try(
          rule.kind == "flag" ? item == tobool(item) :
          can(regex("^(${rule.pattern})$", item)) && (
            rule.kind == "number" ? item >= rule.least && item <= rule.most : item == tostring(item)
          ),
          false
        )
      ]),
    ]) if contains(keys(local.known), key)
  }

  lxc = merge(
    { for key, rule in local.rules : key => rule.default },
    local.known,
    { for key, items in local.items : key => items if local.rules[key].kind == "list" },
  )

  address = try(split("/", local.lxc.ip), [])
  gateway = try(coalesce(local.lxc.gateway, cidrhost(local.lxc.ip, 1)), null)
  is_routable = try(
    !contains([local.gateway, cidrhost(local.lxc.ip, 0)], local.address[0]) &&
    cidrhost("${local.gateway}/${local.address[1]}", 0) == cidrhost(local.lxc.ip, 0),
    true
  )

  problems = compact(flatten([
    local.is_routable ? "" : "lxc: needs an ip and a gateway that are two hosts of one network. Check both.",
    can(regex("^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$", var.name)) ? "" : "It becomes a host name: use lower-case letters, digits and -.",
    [
      for key in setsubtract(keys(local.given), keys(local.rules)) :
      "lxc.${key}: is not a setting. Use one of: ${join(", ", keys(local.rules))}."
    ],
    [for key, rule in local.rules : "lxc.${key}: is required." if rule.required && !contains(keys(local.known), key)],
    [for key, fits in local.fits : "lxc.${key}: ${local.rules[key].advice}" if !fits],
    local.lxc.gateway != null && local.lxc.ip == "dhcp" ? "lxc: has a gateway, which comes from DHCP here. Remove it." : "",
    length(local.lxc.ssh_from) > 0 && local.lxc.firewall != true ? "lxc: has ssh_from, which does nothing without `firewall: true`." : "",
    anytrue([for each in local.lxc.ssh_from : try(cidrsubnet(each, 0, 0) != each, false)]) ? "lxc: has an address with a prefix in ssh_from. Write 192.0.2.9, or 192.0.2.0/24." : "",
  ]))
}

output "lxc" {
  value = merge(local.lxc, { gateway = local.gateway })

  precondition {
    condition     = length(local.problems) == 0
    error_message = join("\n", formatlist("%s: %s", var.name, local.problems))
  }
}
