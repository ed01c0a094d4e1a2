//! Fetch, with and without a session.

use klamm_wire::Uuid;
use klamm_wire::messages::fetch::*;

use super::*;

pub(super) const STEPS: &[Step] =
    &[step::<FetchRequest>(10, without_session), step::<FetchRequest>(8, in_session)];

const AMPLE_BYTES: i32 = 1 << 20;

#[derive(Clone, Copy)]
pub(super) struct Session {
    id: i32,
    next_epoch: i32,
    version: i16,
    tightest: Option<i32>,
}

/// A fetch with a limit that is at times tight: from `tightest` to some 400 bytes more.
fn request(play: &mut Play<'_>, tightest: Option<i32>) -> io::Result<FetchRequest> {
    let limit = |dice: &Dice| match tightest.filter(|_| dice.percent(40)) {
        Some(tightest) => tightest + dice.mostly(dice.among(60..=400) as i32, &[0, 1, 2]),
        None => AMPLE_BYTES,
    };
    let mut topics = Vec::new();
    for (topic, indexes) in produce::targets(play) {
        // The one's sizes differ between brokers, and the other makes Kafka fail at times.
        if topic.is_recompressed() && tightest.is_some() || topic.id == Uuid::ZERO {
            continue;
        }
        let mut partitions = Vec::new();
        for partition in indexes {
            partitions.push(FetchPartition {
                partition,
                fetch_offset: positions::offset_in(play, &topic, partition)?,
                current_leader_epoch: positions::leader_epoch(&play.dice),
                last_fetched_epoch: play.dice.mostly(-1, &[0, 0, 1]),
                partition_max_bytes: limit(&play.dice),
                ..default()
            });
        }
        topics.push(FetchTopic { topic: topic.name, topic_id: topic.id, partitions });
    }
    let dice = &play.dice;
    Ok(FetchRequest {
        max_wait_ms: dice.mostly(0, &[5, -1]),
        min_bytes: dice.mostly(dice.pick(&[0, 1]), &[-1, AMPLE_BYTES]),
        max_bytes: limit(dice),
        isolation_level: dice.pick(&[0, 1]),
        topics,
        rack_id: dice.mostly("", &["rack"]).into(),
        ..default()
    })
}

fn without_session(play: &mut Play<'_>) -> Played {
    let mut request = request(play, play.dice.percent(60).then_some(-1))?;
    request.isolation_level = positions::isolation_level(&play.dice);
    if play.dice.percent(3) {
        request.replica_id = play.dice.pick(&[-2, 9]);
        request.replica_state.replica_id = request.replica_id;
    }
    play.compare(&request)
}

fn in_session(play: &mut Play<'_>) -> Played {
    let known = play.sessions.last().copied();
    let Some(session) = known.filter(|_| play.dice.percent(85)) else {
        return open(play, known.map_or(0, |session| session.id));
    };
    let mut request = FetchRequest { max_bytes: AMPLE_BYTES, ..request(play, session.tightest)? };
    let Play { dice, catalog, .. } = &*play;
    if dice.flip() {
        request.topics.clear();
    }
    if dice.percent(25) {
        request.forgotten_topics_data = catalog.several(dice, |topic| ForgottenTopic {
            partitions: topic.several_partitions(dice),
            topic: topic.name,
            topic_id: topic.id,
        });
        // Nothing is both asked for and forgotten.
        let asked = &request.topics;
        request
            .forgotten_topics_data
            .retain(|it| asked.iter().all(|asked| asked.topic != it.topic));
    }
    request.session_id = dice.mostly(session.id, &[404, 0]);
    request.session_epoch = dice.mostly(session.next_epoch, &[session.next_epoch + 1, -1, -2]);
    let version = dice.mostly(session.version, &[12, 13]);
    let response = play.client.ask(version, &request)?.unwrap_or_default();
    if let Some(session) = play.sessions.last_mut().filter(|it| it.id == response.session_id) {
        session.next_epoch += 1;
    }
    Ok(())
}

/// Opens a session, which closes the one that it names.
fn open(play: &mut Play<'_>, session_id: i32) -> Played {
    let version = play.version_in::<FetchRequest>(7..);
    // Whose turn it is in a session is the broker's choice, so no limit may depend on that.
    let tightest = play.dice.percent(60).then_some(batch::BYTES_MAX);
    let request = FetchRequest {
        session_id,
        session_epoch: 0,
        max_bytes: AMPLE_BYTES,
        ..request(play, tightest)?
    };
    let id = play.client.ask(version, &request)?.unwrap_or_default().session_id;
    if id != 0 {
        play.client.learn(Invented::Session, id);
        play.sessions.push(Session { id, next_epoch: 1, version, tightest });
    }
    Ok(())
}

/// Sessions that were left open would fill the broker's cache, and later plays would get none.
pub(super) fn tidy(play: &mut Play<'_>) -> Played {
    play.sessions.iter().try_for_each(|session| {
        play.client.probe(&FetchRequest { session_id: session.id, ..default() }).map(drop)
    })
}
