output "node" {
  description = "The node."
  value       = proxmox_virtual_environment_container.this.node_name
}

output "vmid" {
  description = "The container's id."
  value       = proxmox_virtual_environment_container.this.vm_id
}

output "address" {
  description = "Its IPv4 address. One from DHCP may be null until the next refresh."
  value       = local.dhcp ? try(proxmox_virtual_environment_container.this.ipv4["eth0"], null) : split("/", local.lxc.ip)[0]
}
