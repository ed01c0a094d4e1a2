//! Registrations that race through every node, while the leader of `_schemas` is lost.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

use klamm_metadata::SCHEMAS_TOPIC;
use serde_json::{Value, json};

use crate::harness::*;

const NODES: [i32; 3] = [1, 2, 3];
/// A reader of one of these can read none of the others.
const RIVAL_TYPES: [&str; 6] = ["int", "string", "boolean", "int", "string", "boolean"];
/// How many more registrations there have to be before each step.
const PROGRESS: usize = 40;

/// What a client was told: this schema has this id in this subject.
type Acknowledged = (String, Value, u64);

#[derive(Default)]
struct Race {
    /// Names the subject that the racers contend for. The first to get an answer moves it on.
    round: AtomicUsize,
    acknowledged: AtomicUsize,
    is_over: AtomicBool,
}

impl Race {
    /// In turn registers a schema that is its alone, and one that conflicts with its rivals'. Whatever
    /// one node acknowledges, the next has to serve at once, if it answers at all.
    fn run(&self, racer: usize, registries: &[Registry]) -> Vec<Acknowledged> {
        let [own, next] = [racer, racer + 1].map(|index| &registries[index % registries.len()]);
        let mut acknowledged = Vec::new();
        for number in (0..).take_while(|_| !self.is_over.load(Relaxed)) {
            let (round, name) = (self.round.load(Relaxed), format!("R{racer}_{number}"));
            let (subject, schema) = match number % 2 {
                0 => (name.clone(), avro_record(&name, "int")),
                _ => (
                    format!("round{round}"),
                    avro_record(&format!("Round{round}"), RIVAL_TYPES[racer]),
                ),
            };
            match own.register(&subject, &schema) {
                Ok(id) => {
                    let served = next.ask(&format!("GET /subjects/{subject}/versions/latest"));
                    let served = served.map(|version| version["id"].as_u64().unwrap());
                    assert!(
                        served == Ok(id) || served.is_err_and(is_passing),
                        "{subject}: {served:?}"
                    );
                    self.round.fetch_max(round + number % 2, Relaxed);
                    self.acknowledged.fetch_add(1, Relaxed);
                    acknowledged.push((subject, schema, id));
                }
                Err(409) if number % 2 == 1 => _ = self.round.fetch_max(round + 1, Relaxed),
                Err(code) => {
                    assert!(is_passing(code), "{subject}: {code}");
                    thread::sleep(std::time::Duration::from_millis(20));
                }
            }
        }
        acknowledged
    }

    fn await_progress(&self) {
        let goal = self.acknowledged.load(Relaxed) + PROGRESS;
        wait_until("more registrations", || self.acknowledged.load(Relaxed) >= goal);
    }
}

/// Ends the race also if the test fails, which would otherwise wait for the racers for ever.
struct Finish<'a>(&'a Race);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, Relaxed);
    }
}

/// Whether a client would try again.
fn is_passing(code: u64) -> bool {
    matches!(code, 0 | 503 | 50001..=50004)
}

#[test]
fn a_race_loses_nothing_and_gives_no_id_twice_when_the_leader_is_killed() {
    race_while_losing_the_leader(Node::kill, Node::start);
}

#[test]
fn a_race_loses_nothing_and_gives_no_id_twice_when_the_leader_is_frozen() {
    race_while_losing_the_leader(Node::freeze, Node::thaw);
}

fn race_while_losing_the_leader(lose: fn(&mut Node), restore: fn(&mut Node)) {
    let mut cluster = Cluster::start(NODES.len(), &[]);
    let (registries, race) = (NODES.map(|id| cluster[id].registry()), Race::default());
    let acknowledged: Vec<_> = thread::scope(|scope| {
        let (finish, race, registries) = (Finish(&race), &race, &registries);
        let racers =
            (0..RIVAL_TYPES.len()).map(|racer| scope.spawn(move || race.run(racer, registries)));
        let racers = Vec::from_iter(racers);
        race.await_progress();
        let partition = only(cluster.any().partitions(SCHEMAS_TOPIC).unwrap());
        assert_eq!(sorted(&partition.replica_nodes), NODES);
        lose(&mut cluster[partition.leader_id]);
        cluster.await_partitions(SCHEMAS_TOPIC, "another leader", |now| {
            ![-1, partition.leader_id].contains(&now[0].leader_id)
        });
        // Racers that ask a frozen node wait for it, and one pair asks only the other two.
        race.await_progress();
        restore(&mut cluster[partition.leader_id]);
        race.await_progress();
        drop(finish);
        racers.into_iter().flat_map(|racer| racer.join().unwrap()).collect()
    });

    let lists = registries.map(|registry| retry("the schemas", || registry.ask("GET /schemas")));
    assert!(lists.iter().all(|list| *list == lists[0]), "the nodes differ");
    let (mut by_id, mut by_subject) = (BTreeMap::new(), BTreeMap::new());
    for version in lists[0].as_array().unwrap() {
        let (id, schema) =
            (version["id"].as_u64().unwrap(), json!({ "schema": version["schema"] }));
        assert_eq!(by_id.insert(id, schema.clone()), None, "id {id} was given twice");
        let subject = version["subject"].as_str().unwrap();
        assert_eq!(by_subject.insert(subject, (schema, id)), None, "{subject} has a conflict");
    }
    for (subject, schema, id) in acknowledged {
        assert_eq!(by_subject.get(&*subject), Some(&(schema, id)), "{subject} was acknowledged");
    }
}

#[test]
fn the_topic_gains_replicas_as_the_cluster_grows() {
    let mut cluster = Cluster::start(1, &[]);
    assert_eq!(cluster[1].registry().register("s", &avro_record("R", "int")), Ok(1));
    let added = cluster.add(Role::Broker);
    cluster[added].start();
    assert_eq!(cluster[added].registry().register("s", &avro_record("R", "long")), Ok(2));
    cluster.await_partitions(SCHEMAS_TOPIC, "two replicas", |it| it[0].isr_nodes.len() == 2);
}
