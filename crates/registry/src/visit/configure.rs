//! Reading and changing the config and the mode of a scope, which is a subject or a context.

use klamm_metadata::{Action, Resource};
use serde_json::json;

use super::{Change, Decision, Visit, describe, no_subject};
use crate::annotations::{Layer, RuleSet};
use crate::content::{json_size, to_json};
use crate::error::{Result, refuse};
use crate::limits::BODY_BYTES;
use crate::record::Record;
use crate::settings::{Config, Mode};
use crate::subject::{self, is_context};

impl Visit<'_> {
    /// With `inherits`, or for the default context, all that is in force.
    pub(crate) fn config(&self, scope: &str, inherits: bool) -> Result<Config> {
        self.check_reading(scope)?;
        let in_force = self.view.config(scope);
        match self.view.own_config(scope) {
            _ if inherits || scope.is_empty() => Ok(in_force),
            // Clients count on a level.
            Some(own) => {
                Ok(Config { compatibility_level: in_force.compatibility_level, ..own.clone() })
            }
            None => refuse!(
                NoConfig,
                "{} does not have subject-level compatibility configured",
                describe(scope)
            ),
        }
    }

    /// Changes what `update` has, and keeps the rest.
    pub(crate) fn set_config(&self, scope: &str, update: &Config) -> Result<Decision<()>> {
        self.check_changing(scope)?;
        subject::check(scope)?;
        update.alias.as_deref().map_or(Ok(()), subject::check)?;
        update
            .default_rule_set
            .iter()
            .chain(&update.override_rule_set)
            .try_for_each(RuleSet::check)?;
        if *update == Config::default() {
            refuse!(
                InvalidLevel,
                "The request sets nothing: send {{\"compatibility\": \"FULL\"}} or the like"
            );
        }
        self.writable_mode(scope)?;
        let old = self.view.own_config(scope);
        let config = Config::merge([old, Some(update)]);
        if config.as_ref() == old {
            return Ok(Decision::unchanged(()));
        }
        let size = json_size(&config);
        if size > BODY_BYTES {
            refuse!(TooLarge, "A config may have {BODY_BYTES} bytes");
        }
        // A full registry may need another level before it can be put in order.
        if old.is_none() || update.annotates() {
            self.check_room(size)?;
        }
        let records = vec![Record::Config { scope: scope.into(), config }];
        Change::new("AlterSchemaConfig", scope, summary(update), records).answering(())
    }

    /// Gives what it was.
    pub(crate) fn delete_config(&self, scope: &str) -> Result<Decision<Config>> {
        self.check_changing(scope)?;
        self.writable_mode(scope)?;
        let old = self.view.config(scope);
        match self.view.own_config(scope) {
            None if scope.is_empty() => Ok(Decision::unchanged(old)),
            None => Err(no_subject(scope)),
            Some(_) => {
                let records = vec![Record::Config { scope: scope.into(), config: None }];
                Change::new("AlterSchemaConfig", scope, "unset", records)
                    .unrepeatable()
                    .answering(old)
            }
        }
    }

    pub(crate) fn mode(&self, scope: &str, inherits: bool) -> Result<Mode> {
        self.check_reading(scope)?;
        if !inherits && !scope.is_empty() && self.view.own_mode(scope).is_none() {
            refuse!(NoMode, "{} does not have subject-level mode configured", describe(scope));
        }
        Ok(self.view.mode(scope))
    }

    pub(crate) fn set_mode(
        &self,
        scope: &str,
        mode: Mode,
        is_forced: bool,
    ) -> Result<Decision<()>> {
        self.check_changing(scope)?;
        subject::check(scope)?;
        self.check_owned()?;
        if mode == Mode::Import {
            // All subjects draw on the same ids, and whoever chooses one could use them up.
            self.check(Action::AlterConfigs, Resource::CLUSTER)?;
            let is_empty = || self.view.versions_under(scope).all(|version| version.is_deleted);
            if !is_forced && self.view.mode(scope) != Mode::Import && !is_empty() {
                refuse!(
                    NotPermitted,
                    "Cannot import since found existing subjects: add force=true"
                );
            }
        }
        match self.view.own_mode(scope) {
            Some(old) if old == mode => return Ok(Decision::unchanged(())),
            None if !is_context(scope) => self.check_room(0)?,
            _ => {}
        }
        let records = vec![Record::Mode { scope: scope.into(), mode: Some(mode) }];
        Change::new("AlterSchemaMode", scope, to_json(&mode).trim_matches('"'), records)
            .answering(())
    }

    /// Gives what it was.
    pub(crate) fn delete_mode(&self, scope: &str) -> Result<Decision<Mode>> {
        self.check_changing(scope)?;
        self.check_owned()?;
        match self.view.own_mode(scope) {
            None if scope.is_empty() => Ok(Decision::unchanged(self.view.mode(scope))),
            None => Err(no_subject(scope)),
            Some(old) => {
                let records = vec![Record::Mode { scope: scope.into(), mode: None }];
                Change::new("AlterSchemaMode", scope, "unset", records)
                    .unrepeatable()
                    .answering(old)
            }
        }
    }

    /// What holds for a whole context holds for everyone's subjects, so everyone may read it.
    fn check_reading(&self, scope: &str) -> Result<()> {
        match is_context(scope) {
            true => Ok(()),
            false => self.check(Action::DescribeConfigs, Resource::subject(scope)),
        }
    }

    fn check_changing(&self, scope: &str) -> Result<()> {
        let resource = if is_context(scope) { Resource::CLUSTER } else { Resource::subject(scope) };
        self.check(Action::AlterConfigs, resource)
    }
}

/// For the audit trail. Metadata and rules can hold secrets, so they are only named.
fn summary(update: &Config) -> String {
    let fields = json!(update);
    let fields = fields.as_object().into_iter().flatten().map(|(name, value)| match value {
        serde_json::Value::Object(_) => name.clone(),
        serde_json::Value::String(text) => format!("{name}={text}"),
        other => format!("{name}={other}"),
    });
    fields.collect::<Vec<_>>().join(", ")
}
