//! DescribeQuorum v0, spelled out: the task that generates the `wire` crate cannot depend on it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

/// A frozen node takes the connection and never answers.
const PATIENCE: Duration = Duration::from_secs(2);

/// An array of one topic, with an array of one partition, up to the end of its index. The request
/// and the response both have this.
const PARTITION: &[u8] = b"\x02\x13__cluster_metadata\x02\0\0\0\0";

/// Asks the broker at `address` which node leads the metadata quorum.
pub(super) fn leader(address: &str) -> Result<i32> {
    let (key, version, correlation_id) = (55_i16.to_be_bytes(), [0; 2], [0; 4]);
    let request =
        [&key[..], &version, &correlation_id, b"\0\x05xtask\0", PARTITION, b"\0\0\0"].concat();
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(&[&u32::try_from(request.len())?.to_be_bytes()[..], &request].concat())?;
    let mut size = [0; 4];
    stream.read_exact(&mut size)?;
    let mut response = Vec::new();
    stream.take(u32::from_be_bytes(size).into()).read_to_end(&mut response)?;

    let (no_tags, no_error) = ([0], [0; 2]);
    let success = [&correlation_id[..], &no_tags, &no_error, PARTITION, &no_error].concat();
    let leader = (response.strip_prefix(&success[..]).and_then(<[u8]>::first_chunk))
        .map(|&id| i32::from_be_bytes(id))
        .with_context(|| format!("{address} answered DescribeQuorum with {response:02x?}"))?;
    ensure!(leader >= 0, "{address} knows of no leader");
    Ok(leader)
}
