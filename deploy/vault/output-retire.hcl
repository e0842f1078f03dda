# For peppermill-output-retire. It makes, inspects and deletes keys, and cannot use or export one.

path "transit/keys/peppermill-*" {
  capabilities = ["create", "read", "update", "delete"]
  allowed_parameters = {
    "type"             = ["aes256-gcm96"]
    "deletion_allowed" = []
  }
}
