run "memory_in_gibibytes_is_refused" {
  command = plan
  module { source = "./modules/settings" }
  variables {
    name = "hermes"
    lxc  = { node = "pve", vmid = 209, ip = "dhcp", memory = 8 }
  }
  expect_failures = [output.lxc]
}
