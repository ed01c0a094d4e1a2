//! Which settings hold secrets.

/// Whether the value of the setting called `name` must be shown to nobody, with or without a
/// listener's prefix.
pub fn is_secret(name: &str) -> bool {
    ["password", "secret", "secret.key", "jaas.config", "keystore.key"]
        .iter()
        .any(|ending| name.ends_with(ending))
}
