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
}

resource "proxmox_download_file" "template" {
  count = local.lxc.template == null ? 1 : 0

  node_name          = local.lxc.node
  datastore_id       = local.lxc.template_storage
  content_type       = "vztmpl"
  url                = local.lxc.template_url
  checksum           = local.lxc.template_sha512
  checksum_algorithm = "sha512"
  overwrite          = false
  # A file of its own: creating fails if the name exists, and retiring must not take a file that others use.
  file_name = "ct${local.lxc.vmid}-${basename(local.lxc.template_url)}"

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
    template_file_id = local.lxc.template == null ? proxmox_download_file.template[0].id : local.lxc.template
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

  initialization {
    hostname = var.name

    ip_config {
      ipv4 {
        address = local.lxc.ip
        gateway = local.lxc.gateway
      }
    }

    dynamic "dns" {
      for_each = length(local.lxc.dns) > 0 || local.lxc.search_domain != null ? [1] : []
      content {
        servers = local.lxc.dns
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
    for_each = local.lxc.start_order != null ? [1] : []
    content {
      order = local.lxc.start_order
    }
  }

  # The disk holds logins that cannot be scripted. Template, keys and pool count only at creation, and a change
  # would replace the container. Features other than nesting can be set only by root, on the node.
  lifecycle {
    prevent_destroy = true
    ignore_changes  = [operating_system[0].template_file_id, initialization[0].user_account, features, pool_id]
  }
}
