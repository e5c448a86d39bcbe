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
