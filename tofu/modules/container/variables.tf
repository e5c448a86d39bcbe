variable "name" {
  description = "The container's host name."
  type        = string
}

variable "lxc" {
  description = "The same settings as an inventory's lxc block. node, vmid and ip are required."
  type        = any
}
