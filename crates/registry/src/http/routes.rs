//! Which request is which decision.

use std::collections::BTreeSet;

use axum::http::Method;
use klamm_metadata::Action;
use klamm_schemas::SchemaName;
use serde::Serialize;
use serde_json::{Value, json};

use super::call::{Call, context_named, which};
use super::present::{Presenter, config_as_sent};
use crate::content::{Guid, to_json};
use crate::error::{Code, Error, Result, error, refuse};
use crate::record::joined;
use crate::registry::Wish;
use crate::visit::{Decision, Visit, Which};

/// The body of a reply. An empty one is 204.
type Reply = Result<Decision<String>>;

impl Wish for Call {
    type Answer = String;

    fn decide(&self, visit: Visit<'_>) -> Reply {
        let presenter = Presenter { view: visit.view, format: self.text("format") };
        let route = Route { call: self, visit, presenter };
        match (self.method.as_str(), &self.path()[..]) {
            ("GET", ["schemas", rest @ ..]) => route.schemas(rest),
            ("GET", ["subjects"]) => {
                reply(self.page(visit.subjects(self.prefix_filter(), self.among()?))?)
            }
            (method, ["subjects", subject, rest @ ..]) => {
                route.subject(method, &self.subject(subject), rest)
            }
            ("POST", ["compatibility", "subjects", subject, "versions"]) => {
                route.compatibility(subject, None)
            }
            ("POST", ["compatibility", "subjects", subject, "versions", version]) => {
                route.compatibility(subject, Some(which(version)?))
            }
            (method, ["config", scope @ ..]) if scope.len() < 2 => {
                route.config(method, &self.subject(&scope.concat()))
            }
            (method, ["mode", scope @ ..]) if scope.len() < 2 => {
                route.mode(method, &self.subject(&scope.concat()))
            }
            ("GET", ["contexts"]) => {
                let prefix = context_named(self.text("contextPrefix"))?;
                reply(self.page(visit.contexts().into_iter().filter(|it| it.starts_with(&prefix)))?)
            }
            ("DELETE", ["contexts", name]) => {
                Ok(visit.delete_context(&context_named(name)?)?.map(|()| String::new()))
            }
            // Serializers ask this before they fall back on the topic's name.
            ("GET", ["associations", ..]) => reply(json!([])),
            (_, ["associations", ..]) => {
                refuse!(NotPermitted, "Klamm keeps no associations: name the subject TOPIC-value")
            }
            _ => Err(route.unknown()),
        }
    }

    fn is_light(&self) -> bool {
        let is_about_one = matches!(
            self.path()[..],
            ["schemas", "ids" | "guids", _] | ["subjects", _, "versions", _] | ["associations", ..]
        );
        self.method == Method::GET && is_about_one && self.text("format").is_empty()
    }

    fn is_lasting(&self) -> bool {
        match (self.method.as_str(), &self.path()[..]) {
            (
                "GET",
                ["subjects", _, "versions", version]
                | ["subjects", _, "versions", version, "schema"],
            ) => which(version) != Ok(Which::Latest),
            ("GET", ["schemas", "ids" | "guids", _] | ["schemas", "ids", _, "schema"])
            | ("GET", ["associations", ..])
            | ("POST", ["subjects", _] | ["subjects", _, "versions"]) => true,
            _ => false,
        }
    }
}

struct Route<'a> {
    call: &'a Call,
    visit: Visit<'a>,
    presenter: Presenter<'a>,
}

impl Route<'_> {
    fn schemas(&self, path: &[&str]) -> Reply {
        let Route { call, visit, presenter } = self;
        let (key, rest) = match path {
            [] => {
                let latest_only = call.flag("latestOnly")?;
                let versions = visit.schemas(call.prefix_filter(), call.among()?, latest_only);
                return reply(presenter.versions(&call.page(versions)?)?);
            }
            ["types"] => return reply(["JSON", "PROTOBUF", "AVRO"]),
            ["ids", id, rest @ ..] => match id.parse() {
                Ok(id) => (SchemaName::Id(id), rest),
                Err(_) => refuse!(NoSchema, "Schema not found: {id:?} is not an id"),
            },
            ["guids", guid, rest @ ..] => (guid.parse::<Guid>()?.name(), rest),
            _ => return Err(self.unknown()),
        };
        let (hint, with_deleted) = (call.subject(call.text("subject")), call.flag("deleted")?);
        let holders = || visit.holders(key, &hint, Action::Describe);
        let listed = || holders().map(|it| it.filter(|it| with_deleted || !it.is_deleted));
        match rest {
            [] => {
                let version = visit.schema(key, &hint)?;
                let highest = json!({ "maxId": visit.view.highest_id(version.context()) });
                let highest = if call.flag("fetchMaxId")? { highest } else { Value::Null };
                reply(joined([presenter.version(version)?, highest]))
            }
            ["schema"] => {
                Ok(Decision::unchanged(presenter.text(visit.schema(key, &hint)?)?.into()))
            }
            ["subjects"] => reply(call.page(BTreeSet::from_iter(listed()?.map(|it| &it.subject)))?),
            ["versions"] => reply(call.page(
                listed()?.map(|it| json!({ "subject": it.subject, "version": it.number })),
            )?),
            ["ids"] => {
                let ids = BTreeSet::from_iter(holders()?.map(|it| (it.context(), it.id)));
                reply(call.page(
                    ids.iter().map(|(context, id)| json!({ "context": context, "id": id })),
                )?)
            }
            _ => Err(self.unknown()),
        }
    }

    fn subject(&self, method: &str, subject: &str, path: &[&str]) -> Reply {
        let Route { call, visit, presenter } = self;
        let (with_deleted, is_permanent) = (call.flag("deleted")?, call.flag("permanent")?);
        match (method, path) {
            ("POST", []) => reply(presenter.version(visit.look_up(
                subject,
                &call.submission()?,
                with_deleted,
            )?)?),
            ("DELETE", []) => {
                Ok(visit.delete_subject(subject, is_permanent)?.map(|it| to_json(&it)))
            }
            ("GET", ["metadata"]) => {
                let properties = Vec::from_iter(call.values("key").zip(call.values("value")));
                reply(presenter.version(visit.latest_with(
                    subject,
                    &properties,
                    with_deleted,
                )?)?)
            }
            ("GET", ["versions"]) => {
                reply(call.page(visit.version_numbers(subject, call.among()?)?)?)
            }
            ("POST", ["versions"]) => {
                let Decision { answer, change } = visit.register(subject, &call.submission()?)?;
                Ok(Decision { answer: to_json(&presenter.version(&answer)?), change })
            }
            ("GET", ["versions", version]) => reply(presenter.version(visit.version(
                subject,
                which(version)?,
                with_deleted,
            )?)?),
            ("DELETE", ["versions", version]) => {
                let deleted = visit.delete_version(subject, which(version)?, is_permanent)?;
                Ok(deleted.map(|number| number.to_string()))
            }
            ("GET", ["versions", version, "schema"]) => {
                let version = visit.version(subject, which(version)?, with_deleted)?;
                Ok(Decision::unchanged(presenter.text(version)?.into()))
            }
            ("GET", ["versions", version, "referencedby"]) => {
                reply(call.page(visit.referrers(subject, which(version)?)?)?)
            }
            _ => Err(self.unknown()),
        }
    }

    fn compatibility(&self, subject: &str, which: Option<Which>) -> Reply {
        let (call, is_verbose) = (self.call, self.call.flag("verbose")?);
        let messages = match self.visit.compare(&call.subject(subject), which, &call.submission()?)
        {
            Err(Error { code: Code::InvalidSchema, message }) if is_verbose => vec![message],
            compared => compared?,
        };
        let details = is_verbose.then(|| json!({ "messages": messages }));
        reply(joined([json!({ "is_compatible": messages.is_empty() }), json!(details)]))
    }

    fn config(&self, method: &str, scope: &str) -> Reply {
        let Route { call, visit, .. } = self;
        match method {
            "GET" => reply(visit.config(scope, call.flag("defaultToGlobal")?)?),
            "PUT" => {
                let update = call.config()?;
                Ok(visit.set_config(scope, &update)?.map(|()| to_json(&config_as_sent(&update))))
            }
            "DELETE" => Ok(visit.delete_config(scope)?.map(|old| to_json(&old))),
            _ => Err(self.unknown()),
        }
    }

    fn mode(&self, method: &str, scope: &str) -> Reply {
        let Route { call, visit, .. } = self;
        let decision = match method {
            "GET" => Decision::unchanged(visit.mode(scope, call.flag("defaultToGlobal")?)?),
            "PUT" => {
                let mode = call.mode()?;
                visit.set_mode(scope, mode, call.flag("force")?)?.map(|()| mode)
            }
            "DELETE" => visit.delete_mode(scope)?,
            _ => return Err(self.unknown()),
        };
        Ok(decision.map(|mode| to_json(&json!({ "mode": mode }))))
    }

    fn unknown(&self) -> Error {
        let (method, path) = (&self.call.method, self.call.path().join("/"));
        error!(NoRoute, "The registry has no {method} /{path}; a / in a subject's name is %2F")
    }
}

fn reply(body: impl Serialize) -> Reply {
    Ok(Decision::unchanged(to_json(&body)))
}
