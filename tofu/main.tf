# The containers of an inventory. `tofu plan` is the review; credentials come from PROXMOX_VE_* variables.

terraform {
  required_version = ">= 1.8"

  required_providers {
    proxmox = {
      source  = "bpg/proxmox"
      version = "0.111.1"
    }
  }

  # The same file that `hermes-host up` uses. For a backend of your own, add backend_override.tf.
  backend "local" {
    path = "../inventory/hosts.tfstate"
  }
}

provider "proxmox" {}

variable "inventory" {
  description = "The inventory file."
  type        = string
  default     = "../inventory/hosts.yaml"
}

variable "without_template" {
  description = "Hosts whose container exists and whose template file is gone. `hermes-host` fills this in."
  type        = list(string)
  default     = []
}

variable "added" {
  description = "By host, what was added to its container in Proxmox. `hermes-host` fills this in."
  type        = any
  default     = {}
}

module "inventory" {
  source = "./modules/inventory"
  path   = var.inventory
}

module "container" {
  source   = "./modules/container"
  for_each = module.inventory.containers

  name  = each.key
  lxc   = each.value
  ports = module.inventory.ports[each.key]
  added = try(var.added[each.key], {})

  download_template = !contains(var.without_template, each.key)
}

output "containers" {
  description = "Each host's node, vmid and address."
  value       = module.container
}
