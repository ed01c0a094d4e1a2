//! The quorum through its public interface, on real files and threads.

mod alone;
mod three;

use klamm_metadata::{Change, ConfigScope, Entry, Image, Origin, Overrides, Record};

/// An entry, decided on `image`, that sets the cluster's only setting.
fn setting(image: &Image, value: &str) -> Entry {
    let overrides = Overrides::from([("key".into(), value.into())]);
    let records = vec![Record::Overrides { scope: ConfigScope::Cluster, overrides }];
    Entry {
        decided_on: image.version(),
        changes: vec![Change { origin: Origin::default(), records }],
    }
}

fn value(image: &Image) -> &str {
    image.overrides(ConfigScope::Cluster).get("key").map_or("", String::as_str)
}
