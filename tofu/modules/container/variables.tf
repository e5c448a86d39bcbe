variable "name" {
  description = "The container's host name."
  type        = string
}

variable "lxc" {
  description = "The same settings as an inventory's lxc block. node, vmid and ip are required."
  type        = any
}

variable "ports" {
  description = "TCP ports that the firewall opens to lxc.ssh_from, beside SSH."
  type        = list(number)
  default     = []
}

variable "download_template" {
  description = "False for a container that exists, so that a template file which is gone is not downloaded again."
  type        = bool
  default     = true
}

variable "added" {
  description = "What the container has beside the lxc block, with the names and values that Proxmox's API gives."
  type = object({
    interfaces = optional(list(map(string)), []) # net1 and the following
    delays     = optional(map(string), {})       # `up` and `down`, of the start order
    options    = optional(map(string), {})       # of the firewall: policy_out, ipfilter and the log levels
    outbound   = optional(list(map(string)), []) # the firewall's rules of the type `out`
  })
  default = {}
}
