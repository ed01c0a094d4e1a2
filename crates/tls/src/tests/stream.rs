//! What passes over a connection, and what is no handshake at all.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;
use crate::acceptor::LINGERING_MAX;

fn server(more: Pairs<'_>) -> Stores {
    let authority = Authority::new("Shop");
    end(&authority.pem(), Some(&authority.issue("CN=node")), more)
}

async fn streams() -> (Stream, Stream) {
    let stores = server(&[]);
    let (accepted, connected) = meet(&stores, &stores, "localhost").await;
    (accepted.unwrap().stream, connected.unwrap())
}

#[tokio::test]
async fn bytes_arrive_whole_whatever_the_sizes_of_writes_and_reads() {
    // The last is more than the sockets hold.
    for (total, write_bytes, read_bytes) in [
        (40_000, 40_000, 1),
        (99_000, 7, 8192),
        (1 << 20, 16_385, 16_383),
        (12 << 20, 1 << 20, 300_000),
    ] {
        let sent = Vec::from_iter(0..251).repeat(total / 251);
        let (mut reader, mut writer) = streams().await;
        let write = async {
            for chunk in sent.chunks(write_bytes) {
                writer.write_all(chunk).await.unwrap();
            }
            writer.flush().await.unwrap();
        };
        // The connection stays open, so a byte that waits in some buffer would never come.
        let read = async {
            let mut received = vec![0; sent.len()];
            for chunk in received.chunks_mut(read_bytes) {
                reader.read_exact(chunk).await.unwrap();
            }
            received
        };
        let both =
            tokio::time::timeout(Duration::from_secs(60), async { tokio::join!(write, read) });
        assert!(both.await.unwrap().1 == sent, "{write_bytes} and {read_bytes}");
    }
}

#[tokio::test]
async fn what_was_sent_before_the_end_is_read_first() {
    let (mut reader, mut writer) = streams().await;
    writer.write_all(b"last words").await.unwrap();
    drop(writer);
    let (mut first, mut all) = ([0; 4], String::new());
    assert_eq!((reader.peek(&mut first).await.unwrap(), &first), (4, b"last"));
    reader.read_to_string(&mut all).await.unwrap();
    assert_eq!(all, "last words");
}

#[tokio::test]
async fn a_record_that_the_other_end_did_not_encrypt_is_an_error() {
    let (mut reader, writer) = streams().await;
    writer.socket().try_write(&[&[0x17, 3, 3, 0, 32][..], &[7; 32]].concat()).unwrap();
    assert!(Error::within(&reader.read_u8().await.unwrap_err()).is_some());
}

#[tokio::test]
async fn a_client_that_does_not_shake_hands_is_told_apart_by_what_it_did() {
    let acceptor = server(&[]).acceptor().unwrap();
    let (accepted, _) = sockets().await;
    assert!(matches!(acceptor.accept(accepted).await, Err(HandshakeError::Left)));

    let (accepted, mut client) = sockets().await;
    client.write_all(&[0, 0, 0, 9, 0, 18]).await.unwrap();
    assert!(matches!(acceptor.accept(accepted).await, Err(HandshakeError::Plaintext)));
    assert_eq!(client.read_u16().await.unwrap().to_be_bytes(), crate::ALERT_START);

    let hasty = server(&[("klamm.ssl.handshake.timeout.ms", "20")]).acceptor().unwrap();
    let (accepted, mut client) = sockets().await;
    client.write_all(&[0x16, 3, 1, 1, 0]).await.unwrap();
    assert!(matches!(hasty.accept(accepted).await, Err(HandshakeError::TimedOut(_))));
}

#[tokio::test]
async fn clients_that_are_refused_and_stay_hold_few_sockets() {
    let (acceptor, mut clients) = (server(&[]).acceptor().unwrap(), Vec::new());
    for _ in 0..4 * LINGERING_MAX {
        let (accepted, mut client) = sockets().await;
        client.write_all(b"plaintext").await.unwrap();
        assert!(acceptor.accept(accepted).await.is_err());
        clients.push(client);
    }
    assert!(tokio::runtime::Handle::current().metrics().num_alive_tasks() <= LINGERING_MAX);
}
