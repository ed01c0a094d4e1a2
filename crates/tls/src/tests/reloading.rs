//! Stores that change while they are in use.

use std::fs;
use std::os::unix::fs::symlink;

use super::*;

fn subject(stores: &Stores) -> String {
    stores.loaded().identity.as_ref().unwrap().certificate.subject()
}

#[test]
fn a_file_that_changes_is_used_only_if_it_is_sound() {
    let (directory, root) = (TempDir::new().unwrap(), Authority::new("Shop"));
    let path = save(&directory, "node.pem", root.issue("CN=first").pem());
    let stores = open(&[("ssl.keystore.location", &path), ("ssl.ca.pem", &root.pem())]).unwrap();
    let (next, expired) = (root.issue("CN=next"), root.issue_expired("CN=expired").pem());
    let mismatched = root.issue("CN=other").key_pem + &next.certificate_pem;
    for unsound in ["", &next.pem()[..400], &next.key_pem, &mismatched, &expired] {
        fs::write(&path, unsound).unwrap();
        stores.refresh("it", None);
        assert_eq!(subject(&stores), "CN=first", "{unsound}");
    }
    fs::remove_file(&path).unwrap();
    stores.refresh("it", None);
    assert_eq!(subject(&stores), "CN=first");

    symlink(save(&directory, "next.pem", next.pem()), &path).unwrap();
    stores.refresh("it", None);
    assert_eq!(subject(&stores), "CN=next");
}

#[test]
fn a_node_keeps_a_certificate_that_its_peers_trust() {
    let (old, new) = (Authority::new("Old"), Authority::new("New"));
    let of_node = |trusted: &str, Issued { certificate_pem, key_pem }: &Issued| {
        let key = [("ssl.key.pem", &**key_pem), ("ssl.certificate.pem", certificate_pem)];
        let pairs = [&key[..], &[("ssl.ca.pem", trusted)]].concat();
        Settings { is_for_peers: true, ..settings(&pairs).unwrap() }
    };
    let (first, renewed) = (old.issue("CN=node"), new.issue("CN=node"));
    let stores = Stores::open(of_node(&old.pem(), &first)).unwrap();
    let check = |trusted: &str, own| stores.check(&of_node(trusted, own), false, false);
    assert_fails(check(&old.pem(), &renewed), "a node with this trust store would refuse");
    assert_fails(check(&new.pem(), &first), "a node with this trust store would refuse");
    assert_eq!(check(&(old.pem() + &new.pem()), &renewed), Ok(()));

    let (renamed, narrowed) = (old.issue("CN=other"), old.issue_for("CN=node", &["localhost"]));
    assert_fails(check(&old.pem(), &renamed), "ssl.allow.dn.changes");
    assert_fails(check(&old.pem(), &narrowed), "not for \"127.0.0.1\"");
    assert_eq!(stores.check(&of_node(&old.pem(), &renamed), true, false), Ok(()));
    assert_eq!(stores.check(&of_node(&old.pem(), &narrowed), false, true), Ok(()));
}
