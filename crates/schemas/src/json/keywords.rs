//! Reading the keywords of one subschema, as its draft defines them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::bounds::{Bound, KEYWORDS, Side};
use super::graph::{Contained, Rules};
use super::instance::Instance;
use super::number::Number;
use super::resolve::Draft;
use super::text::{identity, quoted};
use super::types::Types;

/// Keywords that constrain nothing, but that someone who compares versions wants to see.
const NOTES: [&str; 5] = ["format", "default", "deprecated", "title", "description"];

/// What is wrong with a subschema.
pub(super) enum Mistake {
    Malformed(String),
    TooLarge(String),
}

#[derive(Clone, Copy)]
pub(super) struct Keywords<'a> {
    pub(super) map: &'a Map<String, Value>,
    pub(super) draft: Draft,
}

impl<'a> Keywords<'a> {
    /// The value of `keyword`, unless the draft does not know it.
    fn get(self, keyword: &str) -> Option<&'a Value> {
        let is_known = match keyword {
            "const" | "contains" | "propertyNames" => self.draft >= Draft::V6,
            "if" => self.draft >= Draft::V7,
            "dependentRequired"
            | "dependentSchemas"
            | "minContains"
            | "maxContains"
            | "unevaluatedItems"
            | "unevaluatedProperties" => self.draft >= Draft::V2019,
            "$recursiveRef" => self.draft == Draft::V2019,
            "$dynamicRef" | "prefixItems" => self.draft == Draft::V2020,
            _ => true,
        };
        self.map.get(keyword).filter(|_| is_known)
    }

    /// Converts the value of `keyword`, if there is one. `expected` says what `convert` takes.
    pub(super) fn read<T>(
        self,
        keyword: &str,
        expected: &str,
        convert: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, Mistake> {
        let mistake = || Mistake::Malformed(format!("{keyword} must be {expected}"));
        self.get(keyword).map(|value| convert(value).ok_or_else(mistake)).transpose()
    }

    pub(super) fn members(
        self,
        keyword: &str,
    ) -> Result<impl Iterator<Item = (&'a String, &'a Value)> + use<'a>, Mistake> {
        Ok(self.read(keyword, "an object", Value::as_object)?.into_iter().flatten())
    }

    pub(super) fn notes(self) -> Vec<String> {
        let note = |keyword: &&str| {
            Some(format!("{keyword} {}", identity(Instance::of(self.get(keyword)?).root())))
        };
        NOTES.iter().filter_map(note).collect()
    }

    /// All of the rules but the pattern.
    pub(super) fn rules(self) -> Result<Rules, Mistake> {
        let positive = |value| number(value).filter(|&it| it > Number::Whole(0));
        Ok(Rules {
            types: self.types()?,
            values: self.values()?,
            bounds: self.bounds()?,
            multiple_of: self.read("multipleOf", "a number above 0", positive)?,
            pattern: None,
            required: self.read("required", "a list of names", names)?.unwrap_or_default(),
            dependencies: self.dependencies()?,
            unique_items: self.read("uniqueItems", "true or false", Value::as_bool)? == Some(true),
            contained: self.contained()?,
        })
    }

    fn types(self) -> Result<Types, Mistake> {
        let expected = "object, array, string, number, integer, boolean, null, or a list of these";
        let types = self.read("type", expected, |value| match value {
            Value::Array(listed) => (listed.iter())
                .try_fold(Types::NONE, |all, name| Some(all | Types::named(name.as_str()?)?)),
            name => Types::named(name.as_str()?),
        })?;
        Ok(types.unwrap_or_default())
    }

    fn values(self) -> Result<Option<BTreeMap<String, Instance<'static>>>, Mistake> {
        let entry = |value: &Value| {
            let listed = Instance::of(value.clone());
            (identity(listed.root()), listed)
        };
        let listed: Option<BTreeMap<_, _>> =
            self.read("enum", "a list", |list| Some(list.as_array()?.iter().map(entry).collect()))?;
        let Some(only) = self.get("const").map(entry) else { return Ok(listed) };
        let is_listed = listed.is_none_or(|listed| listed.contains_key(&only.0));
        Ok(Some(is_listed.then_some(only).into_iter().collect()))
    }

    fn bounds(self) -> Result<Vec<Bound>, Mistake> {
        let mut bounds = Vec::new();
        for keyword in &KEYWORDS {
            let name = keyword.name;
            let value = match keyword.side {
                _ if keyword.types != Types::NUMBER => self.count(name)?.map(Number::count),
                // There, the exclusive keyword is a flag on the other.
                Side::Above | Side::Below if self.draft == Draft::V4 => {
                    let is_set = self.read(name, "true or false", Value::as_bool)? == Some(true);
                    let upper = keyword.side.is_upper();
                    (bounds.pop_if(|it: &mut Bound| is_set && it.keyword.side.is_upper() == upper))
                        .map(|inclusive| inclusive.value)
                }
                _ => self.read(name, "a number", number)?,
            };
            bounds.extend(value.map(|value| Bound { keyword, value }));
        }
        Ok(bounds)
    }

    fn count(self, keyword: &str) -> Result<Option<usize>, Mistake> {
        self.read(keyword, "a whole number, 0 or more", |value| match number(value)? {
            Number::Whole(whole) => usize::try_from(whole).ok(),
            Number::Float(_) => None,
        })
    }

    fn dependencies(self) -> Result<BTreeMap<String, BTreeSet<String>>, Mistake> {
        let mut needs = BTreeMap::<_, BTreeSet<_>>::new();
        for keyword in ["dependencies", "dependentRequired"] {
            for (name, needed) in self.members(keyword)? {
                if keyword == "dependencies" && !needed.is_array() {
                    continue;
                }
                let needed = names(needed).ok_or_else(|| {
                    let name = quoted(name);
                    Mistake::Malformed(format!("{name} in {keyword} must be a list of names"))
                })?;
                needs.entry(name.clone()).or_default().extend(needed);
            }
        }
        Ok(needs)
    }

    fn contained(self) -> Result<Contained, Mistake> {
        if self.get("contains").is_none() {
            return Ok(Contained::default());
        }
        Ok(Contained {
            min: self.count("minContains")?.unwrap_or(1),
            max: self.count("maxContains")?,
            are_evaluated: self.draft >= Draft::V2020,
        })
    }
}

fn number(value: &Value) -> Option<Number> {
    value.as_number().map(Number::of)
}

fn names(value: &Value) -> Option<BTreeSet<String>> {
    value.as_array()?.iter().map(|name| name.as_str().map(str::to_owned)).collect()
}
