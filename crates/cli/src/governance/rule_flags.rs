//! A rule, as flags give it.

use clap::ArgGroup;
use klamm_metadata::{NamePattern, Rule};

use crate::parse;

#[derive(Debug, clap::Args)]
#[command(group = ArgGroup::new("demand").required(true).multiple(true))]
pub(super) struct RuleFlags {
    /// What refusals call the rule
    #[arg(value_parser = parse::name)]
    name: String,
    /// Names must be lower-case words with dots between them, as in sales.ecommerce.shoppingcarts
    #[arg(long, group = "demand", conflicts_with = "pattern")]
    dotted_names: bool,
    /// Names must match this from start to end
    #[arg(long, group = "demand", value_name = "REGEX", requires = "example", value_parser = parse::name)]
    pattern: Option<String>,
    /// A name that matches --pattern, for refusals to show
    #[arg(long, value_name = "NAME", requires = "pattern", value_parser = parse::name)]
    example: Option<String>,
    /// The least of partitions, replicas or a topic setting; may be repeated
    #[arg(long, group = "demand", value_name = "NAME=VALUE", value_parser = parse::setting)]
    min: Vec<(String, String)>,
    /// The most of partitions, replicas or a topic setting; may be repeated
    #[arg(long, group = "demand", value_name = "NAME=VALUE", value_parser = parse::setting)]
    max: Vec<(String, String)>,
    /// A value to allow, and no others but those given in the same way; may be repeated
    #[arg(long, group = "demand", value_name = "NAME=VALUE", value_parser = parse::setting)]
    one_of: Vec<(String, String)>,
    /// A setting that each topic must have, such as klamm.owner; may be repeated
    #[arg(long, group = "demand", value_name = "NAME", value_parser = parse::name)]
    require: Vec<String>,
    /// Judge only the topics whose names match this
    #[arg(long, value_name = "REGEX", value_parser = parse::name)]
    topics: Option<String>,
    /// Do not judge the topics whose names match this
    #[arg(long, value_name = "REGEX", value_parser = parse::name)]
    except: Option<String>,
    /// Do not judge the internal topics of Streams, Connect and MirrorMaker 2
    #[arg(long)]
    except_frameworks: bool,
    /// Let through what breaks the rule, and only report it
    #[arg(long)]
    warn: bool,
    /// Why the rule is there, for refusals to show
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
}

impl From<RuleFlags> for Rule {
    fn from(flags: RuleFlags) -> Rule {
        let custom = flags.pattern.zip(flags.example);
        let custom = custom.map(|(pattern, example)| NamePattern::Custom { pattern, example });
        let mut rule = Rule {
            name: flags.name,
            description: flags.description.unwrap_or_default().trim().into(),
            only_warns: flags.warn,
            topics: flags.topics,
            except: flags.except,
            except_frameworks: flags.except_frameworks,
            names: custom.or(flags.dotted_names.then_some(NamePattern::Dotted)),
            ..Rule::default()
        };
        for (name, value) in flags.min {
            rule.bounds.entry(name).or_default().min = Some(value);
        }
        for (name, value) in flags.max {
            rule.bounds.entry(name).or_default().max = Some(value);
        }
        for (name, value) in flags.one_of {
            rule.bounds.entry(name).or_default().one_of.push(value);
        }
        for name in flags.require {
            rule.bounds.entry(name).or_default().required = true;
        }
        rule
    }
}
