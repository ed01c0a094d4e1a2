//! The workload. Clients find leaders in the committed metadata, and keep what they found until a
//! request fails, so they go on talking to a leader that has been deposed.

mod consumer;
mod keys;
mod producer;
mod teller;

use std::time::Duration;

pub(crate) use consumer::{Consumer, ConsumerEvent};
pub(crate) use producer::{Produce, Producer, ProducerEvent};
pub(crate) use teller::{Teller, TellerEvent};

const REQUEST_TIMEOUT: Duration = Duration::from_millis(1500);
