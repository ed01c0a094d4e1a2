//! `klamm topic deleted`, `restore` and `purge`.

use serde_json::json;

use crate::harness::{Cli, column};
use crate::manual::Manual;

#[test]
fn of_several_with_one_name_the_latest_is_restored_unless_an_id_is_given() {
    let cli = Cli::new();
    for record in ["first", "second", "third"] {
        cli.text("topic create orders");
        cli.pipe(record, "produce orders").success();
        assert!(cli.json("topic delete orders --yes")["restorable_until"].is_string());
    }
    cli.run("topic describe orders").fails(1, "it was deleted, and `klamm topic restore`");
    cli.run("topic restore odrers").fails(1, "did you mean \"orders\"?");
    let ids = column(&cli.json("topic deleted"), "id");
    assert_eq!(cli.json("topic restore orders")["id"], ids[0]);
    cli.text(&format!("topic restore orders --as oldest --id {}", ids[2].as_str().unwrap()));
    let values = ["orders", "oldest"].map(|topic| cli.records(topic)[0]["value"].clone());
    assert_eq!(values, ["third", "first"]);
    assert!(cli.text("audit --resource orders -n 1").ends_with("restored as oldest\n"));

    cli.run("topic purge orders").fails(1, "pass --yes");
    assert_eq!(cli.json("topic purge orders --yes")["purged"], json!([ids[1]]));
    assert!(cli.json("topic delete oldest --purge --yes")["restorable_until"].is_null());
    assert_eq!(cli.json("topic deleted"), json!([]));
    cli.run("topic restore oldest").fails(1, "no deleted topic called \"oldest\" is kept");
}

#[test]
fn the_manual_is_true() {
    Manual::read("docs/restore.md").run(&Cli::new());
}
