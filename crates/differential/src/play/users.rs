//! Users' SCRAM credentials, and the requests of a login where none is wanted.

use klamm_wire::messages::alter_user_scram_credentials::{
    AlterUserScramCredentialsRequest, ScramCredentialDeletion, ScramCredentialUpsertion,
};
use klamm_wire::messages::describe_user_scram_credentials::{
    DescribeUserScramCredentialsRequest, UserName,
};
use klamm_wire::messages::sasl_authenticate::SaslAuthenticateRequest;
use klamm_wire::messages::sasl_handshake::SaslHandshakeRequest;

use super::*;

pub(super) const STEPS: &[Step] = &[
    step::<AlterUserScramCredentialsRequest>(3, alter),
    step::<DescribeUserScramCredentialsRequest>(2, describe),
    step::<SaslHandshakeRequest>(1, shake_hands),
    step::<SaslAuthenticateRequest>(1, authenticate),
];

fn user(play: &Play<'_>) -> Str {
    play.dice.mostly(play.name(play.dice.pick(&["ann", "b,o=b", "cé"])), &[Str::new()])
}

/// Names each user once, since Kafka cannot change two credentials of one at a time.
fn alter(play: &mut Play<'_>) -> Played {
    let (dice, mut request) = (&play.dice, AlterUserScramCredentialsRequest::default());
    for name in dice.several_by(|| user(play), Str::clone) {
        let mechanism = dice.mostly(dice.pick(&[1, 2]), &[0, 3]);
        if dice.percent(30) {
            request.deletions.push(ScramCredentialDeletion { name, mechanism });
            continue;
        }
        request.upsertions.push(ScramCredentialUpsertion {
            name,
            mechanism,
            iterations: dice.mostly(dice.pick(&[4096, 16_384]), &[-1, 0, 4095, 16_385]),
            salt: "salt".into(),
            salted_password: vec![7; 32].into(),
        });
    }
    let Some(response) = play.ask(&request)? else { return Ok(()) };

    let is_done = |name: &Str| {
        response.results.iter().any(|it| it.user == *name && it.error_code == ErrorCode::NONE)
    };
    let deleted = request.deletions.into_iter().map(|it| (it.name, it.mechanism, None));
    let set = request.upsertions.into_iter().map(|it| (it.name, it.mechanism, Some(it.iterations)));
    for (name, mechanism, iterations) in deleted.chain(set).filter(|it| is_done(&it.0)) {
        let request = DescribeUserScramCredentialsRequest { users: Some(vec![UserName { name }]) };
        play.client.probe_until(&request, |response| {
            let mut infos = response.results.iter().flat_map(|result| &result.credential_infos);
            infos.find(|info| info.mechanism == mechanism).map(|info| info.iterations) == iterations
        })?;
    }
    Ok(())
}

fn describe(play: &mut Play<'_>) -> Played {
    let users = play.dice.several(|| UserName { name: user(play) });
    // Kafka never answers if it refuses a request for all users.
    let is_by_name = play.dice.percent(80) || play.client.next_user.is_some();
    play.compare(&DescribeUserScramCredentialsRequest { users: is_by_name.then_some(users) })
}

fn shake_hands(play: &mut Play<'_>) -> Played {
    play.compare(&SaslHandshakeRequest { mechanism: play.dice.pick(&["PLAIN", "other"]).into() })
}

fn authenticate(play: &mut Play<'_>) -> Played {
    play.compare(&SaslAuthenticateRequest { auth_bytes: "\0ann\0secret".into() })
}
