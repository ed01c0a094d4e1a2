//! The rows of the table, and look-up by name.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::kind::{Kind, Quoted, long};
use super::{broker, group, live, sasl, throttles, tls, topic};

/// One row.
#[derive(Clone, Copy, Debug)]
pub(super) struct Setting {
    pub(super) name: &'static str,
    pub(super) kind: Kind,
    pub(super) default: Option<&'static str>,
    /// Doc comment lines, each with its leading space.
    help: &'static str,
    /// The broker settings that give a topic or group setting its default, the strongest first.
    pub(super) synonyms: &'static [&'static str],
    /// For a broker setting that can be changed live, the topic setting that it is the default of.
    pub(super) default_of: Option<&'static str>,
    /// Kafka describes such a setting only where it is set.
    pub(super) internal: bool,
    /// Whether it may be given as `listener.name.NAME.SETTING`.
    pub(super) is_per_listener: bool,
    /// Whether it may also be given as `listener.name.NAME.MECHANISM.SETTING`.
    pub(super) is_per_mechanism: bool,
    /// Whether it can be changed live, for one listener of one broker.
    pub(super) is_reloadable: bool,
    /// Turns the other spellings that Kafka takes into those of `kind`.
    respell: Option<fn(&str) -> String>,
}

impl Setting {
    pub(super) const fn new(name: &'static str, kind: Kind, help: &'static str) -> Setting {
        Setting {
            name,
            kind,
            default: None,
            help,
            synonyms: &[],
            default_of: None,
            internal: false,
            is_per_listener: false,
            is_per_mechanism: false,
            is_reloadable: false,
            respell: None,
        }
    }

    pub(super) const fn default(self, default: &'static str) -> Setting {
        Setting { default: Some(default), ..self }
    }

    pub(super) const fn inherits(self, synonyms: &'static [&'static str]) -> Setting {
        Setting { synonyms, ..self }
    }

    pub(super) const fn internal(self) -> Setting {
        Setting { internal: true, ..self }
    }

    pub(super) const fn per_listener(self) -> Setting {
        Setting { is_per_listener: true, ..self }
    }

    pub(super) const fn per_mechanism(self) -> Setting {
        Setting { is_per_mechanism: true, ..self.per_listener() }
    }

    pub(super) const fn reloadable(self) -> Setting {
        Setting { is_reloadable: true, ..self.per_listener() }
    }

    pub(super) const fn respelled(self, respell: fn(&str) -> String) -> Setting {
        Setting { respell: Some(respell), ..self }
    }

    /// Whether it is a broker setting that can be changed while the broker runs.
    pub(super) fn is_live(&self) -> bool {
        let mut own = LIVE_ROWS.into_iter().flatten();
        self.default_of.is_some() || own.any(|row| row.name == self.name)
    }

    pub(super) fn has_no_effect(&self) -> bool {
        self.help().starts_with("No effect")
    }

    pub(super) fn help(&self) -> &'static str {
        self.help.trim_start()
    }

    /// The canonical spelling of `text`, or a sentence that says what is wrong with it.
    pub(super) fn check(&self, text: &str) -> Result<String, String> {
        let Setting { name, kind, .. } = self;
        let respelled = self.respell.map(|respell| respell(text));
        kind.canonical(respelled.as_deref().unwrap_or(text))
            .ok_or_else(|| format!("{name} cannot be {}: it must be {kind}", Quoted(text)))
    }
}

/// Declares rows of the table. The doc comment is the help.
macro_rules! rows {
    ($(
        $(#[doc = $help:literal])+
        $name:literal, $kind:expr $(, $option:ident($($argument:expr)?))*;
    )*) => {
        &[$(
            $crate::settings::table::Setting::new($name, $kind, concat!($($help),+))
                $(.$option($($argument)?))*
        ),*]
    };
}

/// Declares a struct with a field for each row, the rows as `ROWS`, and a constructor `from_rows`.
macro_rules! settings {
    (
        $(#[$attribute:meta])*
        pub struct $struct:ident {
            $($(#[$derived_doc:meta])* $visibility:vis $derived:ident: $derived_type:ty,)*
        }
        $(
            $(#[doc = $help:literal])+
            $field:ident: $type:ty =
                $name:literal, $kind:expr $(, $option:ident($($argument:expr)?))*;
        )*
    ) => {
        $(#[$attribute])*
        pub struct $struct {
            $($(#[$derived_doc])* $visibility $derived: $derived_type,)*
            $($(#[doc = $help])+ pub $field: $type,)*
        }

        pub(super) const ROWS: &[$crate::settings::table::Setting] = $crate::settings::table::rows! {
            $($(#[doc = $help])+ $name, $kind $(, $option($($argument)?))*;)*
        };

        impl $struct {
            /// Fills each field with the canonical text that `value` gives for its row.
            pub(super) fn from_rows<'a>(
                value: impl Fn(&'static $crate::settings::table::Setting)
                    -> Option<std::borrow::Cow<'a, str>>,
                $($derived: $derived_type,)*
            ) -> $struct {
                let mut values = ROWS.iter().map(value);
                $struct {
                    $($derived,)*
                    $($field: $crate::settings::typed::Typed::read(
                        $name,
                        values.next().flatten().as_deref(),
                    ),)*
                }
            }
        }
    };
}

pub(super) use {rows, settings};

/// Rows by name.
pub(super) type Table = BTreeMap<&'static str, Setting>;

/// Every topic setting.
pub(super) static TOPIC: LazyLock<Table> = LazyLock::new(|| {
    topic::ROWS.iter().chain(topic::INERT_ROWS).map(|row| (row.name, *row)).collect()
});

/// Every group setting.
pub(super) static GROUP: LazyLock<Table> = LazyLock::new(|| {
    group::ROWS.iter().chain(group::INERT_ROWS).map(|row| (row.name, *row)).collect()
});

/// The broker's own settings that can be changed live.
pub(super) const LIVE_ROWS: [&[Setting]; 3] = [live::ROWS, live::INERT_ROWS, throttles::ROWS];

/// The broker's settings of encryption and logins.
pub(super) const SECURITY_ROWS: &[&[Setting]] = &[tls::ROWS, sasl::ROWS];

/// Every broker setting: its own, and one for each topic setting that it gives a default.
pub(super) static BROKER: LazyLock<Table> = LazyLock::new(|| {
    let own = [broker::ROWS, broker::STARTUP_ROWS, broker::FALLBACK_ROWS];
    let own = own.iter().chain(SECURITY_ROWS).chain(&LIVE_ROWS).copied().flatten().copied();
    let defaults = TOPIC.values().filter_map(default_for);
    own.chain(defaults).map(|row| (row.name, row)).collect()
});

/// The broker's row for the first synonym of a topic setting.
fn default_for(topic: &Setting) -> Option<Setting> {
    let (&name, fallbacks) = topic.synonyms.split_first()?;
    Some(Setting {
        name,
        // For a broker, Kafka takes any negative time to mean "for ever".
        kind: if name == "log.retention.ms" { long(i64::MIN) } else { topic.kind },
        default: topic.default.filter(|_| fallbacks.is_empty()),
        synonyms: &[],
        default_of: Some(topic.name),
        ..*topic
    })
}

/// The candidate that `name` is most likely a slip for.
pub(super) fn nearest<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    // The distance takes time in proportion to both lengths, and no real name is near this one.
    const NAME_BYTES_MAX: usize = 100;
    const SIMILARITY_MIN: f64 = 0.5;
    if name.len() > NAME_BYTES_MAX {
        return None;
    }
    let name = name.to_ascii_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::normalized_levenshtein(&name, candidate), candidate))
        .filter(|&(similarity, _)| similarity >= SIMILARITY_MIN)
        .max_by(|left, right| left.0.total_cmp(&right.0))
        .map(|(_, candidate)| candidate)
}
