use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use tokio::runtime::Runtime;

use super::{Cut, Network, Party};
use crate::cluster::Addresses;
use crate::process;

const PATIENCE: Duration = Duration::from_secs(60);

/// Node 1 behind its relay, played by the test.
struct Stage {
    network: Network,
    listener: TcpListener,
    front: String,
    _runtime: Runtime,
}

impl Stage {
    fn new() -> Self {
        let ([bound, advertised, _], runtime) =
            (Addresses::free().unwrap(), Runtime::new().unwrap());
        let (listener, front) =
            (TcpListener::bind(&bound.clients).unwrap(), advertised.clients.clone());
        let network = Network::start(runtime.handle(), &[bound], &[advertised]).unwrap();
        Self { network, listener, front, _runtime: runtime }
    }

    /// The caller's end and the node's.
    fn call(&self, client_id: &str) -> (TcpStream, TcpStream) {
        let connect = || Ok(TcpStream::connect(&self.front).ok());
        let mut caller = process::poll(PATIENCE, "the relay to listen", connect).unwrap();
        let opening = [&[0; 13][..], &[client_id.len() as u8], client_id.as_bytes()].concat();
        caller.write_all(&opening).unwrap();
        // The other connections are the relay's probes, which say nothing.
        let node = self.listener.incoming().map(Result::unwrap).find(|mut node| {
            let mut heard = vec![0; opening.len()];
            node.read_exact(&mut heard).is_ok() && heard == opening
        });
        (caller, node.unwrap())
    }
}

fn hears(mut end: &TcpStream, limit: Duration) -> bool {
    end.set_read_timeout(Some(limit)).unwrap();
    match end.read_exact(&mut [0]) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => false,
        heard => heard.map(|()| true).unwrap(),
    }
}

#[test]
fn a_cut_holds_only_what_it_names_until_it_is_mended() {
    let (one, two) = (Party::Node(1), Party::Node(2));
    let stage = Stage::new();
    for (cut, client_id, passing) in [
        (Cut::Bytes { from: two, to: one }, "klamm-node-2", [false, true]),
        (Cut::Bytes { from: one, to: two }, "klamm-node-2", [true, false]),
        (Cut::Calls { from: two, to: one }, "klamm-node-2", [false, false]),
        (Cut::Calls { from: one, to: two }, "klamm-node-2", [true, true]),
        (Cut::Calls { from: two, to: one }, "klamm-node-3", [true, true]),
        (Cut::Calls { from: two, to: one }, "writer", [true, true]),
        (Cut::Bytes { from: one, to: Party::Client }, "writer", [true, false]),
    ] {
        let (caller, node) = stage.call(client_id);
        for ((mut sender, receiver), passes) in
            [(&caller, &node), (&node, &caller)].into_iter().zip(passing)
        {
            stage.network.cut(1, vec![cut]);
            sender.write_all(b"x").unwrap();
            let limit = if passes { PATIENCE } else { Duration::from_millis(50) };
            assert_eq!(hears(receiver, limit), passes);
            stage.network.mend(1);
            assert!(passes || hears(receiver, PATIENCE));
        }
    }
}

#[test]
fn whoever_sees_a_dead_node_hang_up_is_refused_next() {
    let stage = Stage::new();
    let (mut caller, node) = stage.call("klamm-node-2");
    drop((stage.listener, node));
    assert_eq!(caller.read(&mut [0]).unwrap(), 0);
    assert_eq!(TcpStream::connect(&stage.front).unwrap_err().kind(), ErrorKind::ConnectionRefused);
}
