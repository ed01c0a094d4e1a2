//! `kafka-acls`, and what its ACLs then do to Kafka's other tools.

use anyhow::Result;

use super::super::tool::Tool;
use super::super::{OneNode, SETTINGS};
use super::{Check, Driver};
use crate::kafka::Program;
use crate::node::{Broker, Node};

pub(in crate::suites) const CHECKS: &[Check<Guarded>] = &[("kafka-acls", manage)];

/// A node whose anonymous clients may do whatever no ACL protects.
pub(in crate::suites) struct Guarded(Node);

impl OneNode for Guarded {
    fn start(broker: &Broker) -> Result<Self> {
        let mut node = Node::new(broker, SETTINGS)?;
        node.obey_acls();
        node.start().map(|()| Self(node))
    }

    fn node(&mut self) -> &mut Node {
        &mut self.0
    }
}

fn manage(Guarded(node): &mut Guarded, driver: &Driver) -> Result<()> {
    for topic in ["sales.eu", "stock"] {
        driver.create(topic, 1, &[])?;
    }
    let (acls, topics) = (Tool(Program::Acls, node), Tool(Program::Topics, node));
    let ann = "--allow-principal User:ann --consumer --topic sales. --group reports. \
               --resource-pattern-type prefixed";
    acls.run(&format!("--add {ann}"))?;
    acls.run(
        "--add --deny-principal User:* --deny-host 10.0.0.0/8 --operation Write --topic sales.eu",
    )?;
    let denial = "(principal=User:*, host=10.0.0.0/8, operation=WRITE, permissionType=DENY)";
    acls.run("--list --topic sales.eu --resource-pattern-type match")?
        .expect(&[
            "Current ACLs for resource `ResourcePattern(resourceType=TOPIC, name=sales., patternType=PREFIXED)`:",
            "(principal=User:ann, host=*, operation=READ, permissionType=ALLOW)",
            "(principal=User:ann, host=*, operation=DESCRIBE, permissionType=ALLOW)",
            denial,
        ])?
        .expect_no("Current ACLs for resource *GROUP,")?;
    topics.run("--list")?.expect(&["stock"])?.expect_no("sales.eu")?;

    acls.run(&format!("--remove --force {ann}"))?;
    acls.run("--list")?.expect(&[denial])?.expect_no("(principal=User:ann,")
}
