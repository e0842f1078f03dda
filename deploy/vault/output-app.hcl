# For an application that seals and opens outputs. Do not add "create": with it, encrypting to a
# destroyed key would make that key again.

path "transit/encrypt/peppermill-*" {
  capabilities = ["update"]
}

path "transit/decrypt/peppermill-*" {
  capabilities = ["update"]
}
