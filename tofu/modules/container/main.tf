# One unprivileged Debian 13 container for a Hermes agent.

terraform {
  required_providers {
    proxmox = {
      source  = "bpg/proxmox"
      version = ">= 0.111.1"
    }
  }
}

module "settings" {
  source = "../settings"
  name   = var.name
  lxc    = var.lxc
}

locals {
  lxc  = module.settings.lxc
  dhcp = local.lxc.ip == "dhcp"

  # A file of its own, as deleting it must not take one that other guests use.
  # Proxmox would change a + or a ~, and the provider would then not find the file.
  template_file = "ct${local.lxc.vmid}-${replace(basename(local.lxc.template_url), "/[+~]/", "_")}"
}

resource "proxmox_download_file" "template" {
  count = local.lxc.template == null && var.download_template ? 1 : 0

  node_name          = local.lxc.node
  datastore_id       = local.lxc.template_storage
  content_type       = "vztmpl"
  url                = local.lxc.template_url
  checksum           = local.lxc.template_sha512
  checksum_algorithm = "sha512"
  overwrite          = false
  file_name          = local.template_file

  lifecycle {
    ignore_changes = all
  }
}

resource "proxmox_virtual_environment_container" "this" {
  node_name     = local.lxc.node
  vm_id         = local.lxc.vmid
  description   = "Hermes agent, declared with hermes-host\n"
  tags          = sort(distinct(local.lxc.tags))
  unprivileged  = true
  protection    = local.lxc.protection
  start_on_boot = local.lxc.start_on_boot

  operating_system {
    template_file_id = try(proxmox_download_file.template[0].id, coalesce(local.lxc.template, "${local.lxc.template_storage}:vztmpl/${local.template_file}"))
    type             = "debian"
  }

  features {
    nesting = true # for systemd's sandboxing, and Chromium's
  }

  cpu {
    cores = local.lxc.cores
  }

  memory {
    dedicated = local.lxc.memory
    swap      = local.lxc.swap
  }

  disk {
    datastore_id = local.lxc.storage
    size         = local.lxc.disk
  }

  network_interface {
    name        = "eth0"
    bridge      = local.lxc.bridge
    vlan_id     = local.lxc.vlan
    mac_address = local.lxc.mac
    firewall    = local.lxc.firewall
  }

  dynamic "network_interface" {
    for_each = var.added.interfaces
    iterator = each
    content {
      name         = each.value.name
      bridge       = lookup(each.value, "bridge", "")
      vlan_id      = lookup(each.value, "tag", null)
      mac_address  = lookup(each.value, "hwaddr", null)
      mtu          = lookup(each.value, "mtu", null)
      rate_limit   = lookup(each.value, "rate", null)
      firewall     = lookup(each.value, "firewall", "0") == "1"
      host_managed = lookup(each.value, "host-managed", "0") == "1"
    }
  }

  initialization {
    hostname = var.name

    ip_config {
      ipv4 {
        address = local.lxc.ip
        gateway = local.lxc.gateway
      }
    }

    dynamic "ip_config" {
      for_each = [for each in var.added.interfaces : each if length(setintersection(keys(each), ["ip", "gw", "ip6", "gw6"])) > 0]
      iterator = each
      content {
        dynamic "ipv4" {
          for_each = can(each.value.ip) || can(each.value.gw) ? [1] : []
          content {
            address = lookup(each.value, "ip", null)
            gateway = lookup(each.value, "gw", null)
          }
        }
        dynamic "ipv6" {
          for_each = can(each.value.ip6) || can(each.value.gw6) ? [1] : []
          content {
            address = lookup(each.value, "ip6", null)
            gateway = lookup(each.value, "gw6", null)
          }
        }
      }
    }

    dynamic "dns" {
      for_each = length(local.lxc.dns) > 0 || local.lxc.search_domain != null ? [1] : []
      content {
        servers = length(local.lxc.dns) > 0 ? local.lxc.dns : null # the provider refuses an empty list
        domain  = local.lxc.search_domain
      }
    }

    dynamic "user_account" {
      for_each = length(local.lxc.ssh_keys) > 0 ? [1] : []
      content {
        keys = local.lxc.ssh_keys
      }
    }
  }

  dynamic "startup" {
    for_each = local.lxc.start_order != null || length(var.added.delays) > 0 ? [1] : []
    content {
      order      = local.lxc.start_order
      up_delay   = lookup(var.added.delays, "up", null)
      down_delay = lookup(var.added.delays, "down", null)
    }
  }

  lifecycle {
    prevent_destroy = true # the disk holds logins that cannot be scripted
    ignore_changes = [
      # These count only at creation, and a change would replace the container. The converge looks after the keys.
      operating_system[0].template_file_id, initialization[0].user_account, pool_id,
      # These are the owner's to add in Proxmox. Most of them only root may set, on the node.
      features, mount_point, device_passthrough, hook_script_file_id, idmap, console, environment_variables,
      description, cpu[0].limit, cpu[0].architecture, initialization[0].entrypoint, initialization[0].ip_config[0].ipv6,
      network_interface[0].mtu, network_interface[0].rate_limit, network_interface[0].host_managed,
      disk, # see disk.tf
    ]

    postcondition {
      condition     = self.disk[0].size <= local.lxc.disk && self.disk[0].datastore_id == local.lxc.storage
      error_message = "${var.name}: its disk has ${self.disk[0].size} GiB on ${self.disk[0].datastore_id}. A smaller one, or another storage, would replace the container, which prevent_destroy forbids. Set lxc.disk and lxc.storage to match."
    }
  }
}
