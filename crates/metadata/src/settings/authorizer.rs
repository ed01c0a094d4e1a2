//! The settings that switch ACLs on.

use super::BrokerSettings;
use super::kind::Quoted;

/// The authorizers that Kafka has come with. All keep the same ACLs and decide alike.
const KNOWN_CLASSES: [&str; 3] = [
    "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "kafka.security.authorizer.AclAuthorizer",
    "kafka.security.auth.SimpleAclAuthorizer",
];

impl BrokerSettings {
    /// The principals in `super.users`. Semicolons part them, since a certificate's name has commas.
    pub fn super_users(&self) -> impl Iterator<Item = &str> {
        let items = self.super_users.as_deref().unwrap_or_default().split(';');
        items.map(str::trim).filter(|principal| !principal.is_empty())
    }

    /// Refuses an authorizer that Klamm does not have, and super users who could be nobody.
    pub(super) fn check_authorizer(&self) -> Result<(), String> {
        let Some(class) = &self.authorizer_class_name else { return Ok(()) };
        if !KNOWN_CLASSES.contains(&class.as_str()) {
            return Err(format!(
                "authorizer.class.name names {}, which Klamm cannot run, so every client could do \
                 everything. To use ACLs, set it to {}",
                Quoted(class),
                KNOWN_CLASSES[0]
            ));
        }
        let is_joined =
            |item: &str| item.split(',').skip(1).any(|it| it.trim().starts_with("User:"));
        match self.super_users().find(|item| !item.contains(':') || is_joined(item)) {
            Some(item) => Err(format!(
                "super.users: {} is not one principal. Write each with its type, and part them \
                 with semicolons, as in User:alice;User:bob",
                Quoted(item)
            )),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn super_users(list: &str) -> Result<Vec<String>, String> {
        let pairs = [("authorizer.class.name", KNOWN_CLASSES[0]), ("super.users", list)];
        let settings = BrokerSettings::from_pairs(pairs).map_err(|error| error.to_string())?;
        Ok(settings.super_users().map(String::from).collect())
    }

    #[test]
    fn super_users_are_parted_by_semicolons_alone() {
        let found = super_users(" User:a ;; User:CN=b,O=c;").unwrap();
        assert_eq!(found, ["User:a", "User:CN=b,O=c"]);
        for mistake in ["admin", "User:a,User:b", "User:a, User:b"] {
            assert!(super_users(mistake).unwrap_err().contains("with semicolons"), "{mistake}");
        }
    }
}
