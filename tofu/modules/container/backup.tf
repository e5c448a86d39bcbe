resource "proxmox_backup_job" "this" {
  count = local.lxc.backup_storage != null ? 1 : 0

  id            = "hermes-${local.lxc.vmid}"
  vmid          = [tostring(proxmox_virtual_environment_container.this.vm_id)]
  enabled       = true
  storage       = local.lxc.backup_storage
  schedule      = local.lxc.backup_schedule
  mode          = "snapshot"
  compress      = "zstd"
  prune_backups = { "keep-last" = tostring(local.lxc.backup_keep) }
}
