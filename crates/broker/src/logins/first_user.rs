//! Gives a cluster its first user, so that it never has to run without logins to get one.

use klamm_client::{Provider, entropy};
use klamm_controller::CreateFirstUser;
use klamm_metadata::ScramMechanism;
use klamm_metadata::settings::BrokerSettings;
use klamm_security::login::scram::{self, ITERATIONS, SaltedPassword};
use klamm_security::login::{Endpoint, Secret};

use crate::blocking;
use crate::cluster::Cluster;

const PASSWORD: &str = "klamm.bootstrap.password";

/// Call this once the node has joined, and before it serves clients. Only a cluster that has never
/// had a user needs the password, so its file can be taken away after the first start.
pub(crate) async fn create_first_user(
    settings: &BrokerSettings,
    cluster: &Cluster,
) -> Result<(), String> {
    let is_first = cluster.link.seat().quorum().image().credentials().decoy_key().is_none();
    let Some(user) = settings.klamm_bootstrap_user.clone().filter(|_| is_first) else {
        return Ok(());
    };
    let password = password(settings)?;
    let credential = move |&mechanism: &ScramMechanism| {
        let salt = scram::salt(&entropy());
        let salted = SaltedPassword::derive(mechanism, &password, &salt, *ITERATIONS.start());
        (mechanism, Some(salted.credential()))
    };
    let credentials = blocking::run(|| ScramMechanism::ALL.iter().map(credential).collect()).await;
    match cluster.decide(&CreateFirstUser(user.clone(), credentials)).await.flatten() {
        Ok(true) => tracing::info!("created the cluster's first user, {user:?}"),
        Ok(false) => {}
        Err(refusal) => return Err(format!("cannot create the first user, {user:?}: {refusal}")),
    }
    Ok(())
}

fn password(settings: &BrokerSettings) -> Result<Secret, String> {
    let given = settings.of_listener("").get(PASSWORD).filter(|password| !password.is_empty());
    match (given, &settings.klamm_bootstrap_password_file) {
        (Some(password), None) => Ok(password.into()),
        (None, Some(path)) => {
            let bytes = Provider(&Endpoint::File(path.clone())).read();
            let password = bytes.and_then(|bytes| Secret::from_file(&bytes));
            password.map_err(|problem| format!("cannot use {PASSWORD}.file {path:?}: {problem}"))
        }
        _ => Err(format!("klamm.bootstrap.user needs one of {PASSWORD} and {PASSWORD}.file")),
    }
}
