//! Setting and deleting users' SCRAM credentials.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_metadata::{CredentialChange, Record, ScramCredential, ScramMechanism};
use klamm_security::login::scram;
use serde::{Deserialize, Serialize};

use crate::refusal::refuse;
use crate::{Draft, Operation, Refusal};

/// Every node holds every credential in memory.
pub const USERS_MAX: usize = 100_000;

/// What is to become of one user's credentials. `None` deletes one.
pub type UserChange = Vec<(ScramMechanism, Option<ScramCredential>)>;

/// For each user, makes all of its changes or none. The results are in order of user.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AlterUsers(pub BTreeMap<String, UserChange>);

impl Operation for AlterUsers {
    const NAME: &'static str = "AlterUserScramCredentials";
    type Outcome = Vec<Result<(), Refusal>>;

    fn decide(self, draft: &mut Draft<'_>) -> Self::Outcome {
        self.0.into_iter().map(|(user, change)| draft.alter_user(&user, change)).collect()
    }
}

/// Gives a cluster that has never had a user its first. Says whether it did. So a first user that
/// has been deleted, or has a new password, stays so however often nodes restart.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CreateFirstUser(pub String, pub UserChange);

impl Operation for CreateFirstUser {
    const NAME: &'static str = "CreateFirstUser";
    type Outcome = Result<bool, Refusal>;

    fn decide(self, draft: &mut Draft<'_>) -> Self::Outcome {
        if draft.image.credentials().decoy_key().is_some() {
            return Ok(false);
        }
        draft.alter_user(&self.0, self.1).map(|()| true)
    }
}

impl Draft<'_> {
    fn alter_user(&mut self, user: &str, change: UserChange) -> Result<(), Refusal> {
        self.check_user_change(user, &change)?;
        for (mechanism, credential) in change {
            if let (None, Some(first)) = (self.image.credentials().decoy_key(), &credential) {
                let key = scram::decoy_key(first, self.controller.random.u64(..));
                self.record(Record::DecoyKey(key));
            }
            let (user, credential) = (user.into(), credential.map(Arc::new));
            self.record(Record::Credential(CredentialChange { user, mechanism, credential }));
        }
        Ok(())
    }

    fn check_user_change(&self, user: &str, change: &UserChange) -> Result<(), Refusal> {
        let (stored, mut seen) = (self.image.credentials(), BTreeSet::new());
        for (mechanism, credential) in change {
            if !seen.insert(mechanism) {
                refuse!(DUPLICATE_RESOURCE, "the request changes one credential of {user:?} twice");
            }
            if credential.is_none() && stored.get(user, *mechanism).is_none() {
                refuse!(RESOURCE_NOT_FOUND, "{user:?} has no {} credential", mechanism.name());
            }
        }
        if stored.users().len() >= USERS_MAX && stored.of(user).next().is_none() {
            refuse!(POLICY_VIOLATION, "a cluster may have {USERS_MAX} users: delete some first");
        }
        Ok(())
    }
}
