mock_provider "proxmox" {
  mock_resource "proxmox_download_file" {
    defaults = { id = "local:vztmpl/debian-13.tar.zst" }
  }
}

run "three_settings_are_enough" {
  command = plan
  module { source = "./modules/container" }
  variables {
    name = "hermes"
    lxc  = { node = "pve", vmid = 209, ip = "192.0.2.9/24" }
  }

  assert {
    condition     = proxmox_virtual_environment_container.this.unprivileged && proxmox_virtual_environment_container.this.features[0].nesting
    error_message = "It must be unprivileged, with nesting."
  }
  assert {
    condition     = proxmox_virtual_environment_container.this.initialization[0].ip_config[0].ipv4[0].gateway == "192.0.2.1"
    error_message = "The gateway must default to the network's first address."
  }
  assert {
    condition     = length(proxmox_download_file.template[0].checksum) == 128 && length(proxmox_backup_job.this) == 0
    error_message = "The template must be downloaded with its checksum, and no backup job added."
  }
}

run "firewall_backup_and_a_template_that_is_there" {
  command = plan
  module { source = "./modules/container" }
  variables {
    name = "hermes"
    lxc = {
      node     = "pve", vmid = 209, ip = "dhcp", template = "local:vztmpl/debian-13.tar.zst",
      firewall = true, ssh_from = "192.0.2.0/24", backup_storage = "pbs",
    }
  }

  assert {
    condition     = proxmox_virtual_environment_container.this.network_interface[0].firewall && proxmox_virtual_environment_firewall_options.this.dhcp
    error_message = "The firewall must be on at the interface too, and let DHCP through."
  }
  assert {
    condition     = proxmox_virtual_environment_firewall_rules.this[0].container_id == 209
    error_message = "Without the guest's id, the rules would be the node's."
  }
  assert {
    condition     = length(proxmox_download_file.template) == 0 && proxmox_backup_job.this[0].vmid == tolist(["209"])
    error_message = "Nothing must be downloaded, and the job must cover this guest alone."
  }
}
