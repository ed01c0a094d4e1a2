//! Seeded Avro schemas, in families whose members differ in a few places.

use fastrand::Rng;
use serde_json::{Value, json};

const PRIMITIVES: &[&str] =
    &["null", "boolean", "int", "long", "float", "double", "bytes", "string"];

/// One member of a family. Each type is a function of its own seed, so a change stays in its place.
pub(super) fn schema(family: u64, member: u64, recursion: Recursion) -> Value {
    let noise = Rng::with_seed(family << 8 | member);
    Generator { noise, recursion, defined: Vec::new(), open: Vec::new() }.record(family, 0)
}

/// How a record may hold itself.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Recursion {
    /// Through an array or a union with null.
    Any,
    /// Through an array, which Avro's generator of values leaves empty at some depth.
    Finite,
}

struct Generator {
    noise: Rng,
    recursion: Recursion,
    /// The full names of the types that are complete, and of the records that are not.
    defined: Vec<String>,
    open: Vec<String>,
}

impl Generator {
    /// A number below `count`: the family's, or now and then another.
    fn pick(&mut self, family: &mut Rng, count: usize) -> usize {
        let usual = family.u32(..) as usize % count;
        if self.noise.u8(..60) == 0 { self.noise.usize(..count) } else { usual }
    }

    fn any(&mut self, seed: u64, depth: usize) -> Value {
        let family = &mut Rng::with_seed(seed);
        let inner = family.u64(..);
        match self.pick(family, if depth < 4 { 15 } else { 8 }) {
            0 if !self.defined.is_empty() => {
                self.defined[family.usize(..self.defined.len())].clone().into()
            }
            1 => {
                let holder = self.open[family.usize(..self.open.len())].clone();
                match self.recursion {
                    Recursion::Any if family.bool() => json!(["null", holder]),
                    _ => json!({"type": "array", "items": holder}),
                }
            }
            2 => self.named("fixed", family, |it, family| json!({"size": 1 + it.pick(family, 3)})),
            3 => self.named("enum", family, |it, family| {
                let symbols = &["A", "B", "C"][..=it.pick(family, 3)];
                match it.pick(family, 3) {
                    0 => json!({"default": "A", "symbols": symbols}),
                    _ => json!({"symbols": symbols}),
                }
            }),
            4 => json!({"logicalType": "timestamp-millis", "type": "long"}),
            8 => json!({"type": "array", "items": self.any(inner, depth + 1)}),
            9 => json!({"type": "map", "values": self.any(inner, depth + 1)}),
            10..13 => self.union(family, depth),
            13.. => self.record(inner, depth),
            _ => PRIMITIVES[self.pick(family, PRIMITIVES.len())].into(),
        }
    }

    fn union(&mut self, family: &mut Rng, depth: usize) -> Value {
        let label = |it: &Value| match it.get("name") {
            Some(name) => name.clone(),
            None => it.get("type").unwrap_or(it).clone(),
        };
        let mut branches = Vec::<Value>::new();
        for _ in 0..=self.pick(family, 4) {
            let defined = self.defined.len();
            let branch = self.any(family.u64(..), depth + 1);
            if branch.is_array() || branches.iter().any(|it| label(it) == label(&branch)) {
                self.defined.truncate(defined);
            } else {
                branches.push(branch);
            }
        }
        if branches.is_empty() { "null".into() } else { branches.into() }
    }

    fn record(&mut self, seed: u64, depth: usize) -> Value {
        self.named("record", &mut Rng::with_seed(seed), |it, family| {
            let fields =
                (0..=it.pick(family, 4)).map(|index| it.field(index, family.u64(..), depth));
            json!({"fields": Value::from_iter(fields)})
        })
    }

    fn field(&mut self, index: usize, seed: u64, depth: usize) -> Value {
        let family = &mut Rng::with_seed(seed);
        let of = self.any(family.u64(..), depth + 1);
        let default = match of.get(0).unwrap_or(&of).as_str() {
            Some("null") => Some(json!(null)),
            Some("int" | "long" | "float" | "double") => Some(json!(1)),
            Some("string" | "bytes") => Some(json!("é")),
            _ => (of["type"] == "array").then(|| json!([])),
        };
        let mut field = match self.pick(family, 6) {
            0 => json!({"name": format!("g{index}")}),
            1 => json!({"name": format!("g{index}"), "aliases": [format!("f{index}")]}),
            2 => json!({"name": format!("f{index}"), "aliases": [format!("g{}", index + 1)]}),
            3 => json!({"z": [1], "order": "ignore", "doc": "\"\n", "name": format!("f{index}")}),
            _ => json!({"name": format!("f{index}")}),
        };
        field["type"] = of;
        if let (0 | 1, Some(default)) = (self.pick(family, 3), default) {
            field["default"] = default;
        }
        field
    }

    /// Types of one simple name are common, in different namespaces.
    fn named(
        &mut self,
        kind: &str,
        family: &mut Rng,
        body: impl FnOnce(&mut Self, &mut Rng) -> Value,
    ) -> Value {
        let mut space = format!("n{}.{}", family.u32(..), ["a", "b"][self.pick(family, 2)]);
        let simple = ["P", "Q"][self.pick(family, 2)];
        if let Some((outer, _)) = self.open.last().and_then(|it| it.rsplit_once('.'))
            && family.bool()
            && !self.defined.iter().chain(&self.open).any(|it| *it == format!("{outer}.{simple}"))
        {
            space = outer.to_owned();
        }
        let name = format!("{space}.{simple}");
        let aliases = [json!([]), json!(["P", "Q"]), json!([name.replace(".a.", ".b."), "x.P"])];
        let aliases = aliases[self.pick(family, 3)].clone();
        self.open.push(name.clone());
        let mut declared = body(self, family);
        self.defined.extend(self.open.pop());
        (declared["aliases"], declared["name"], declared["type"]) =
            (aliases, name.into(), kind.into());
        declared
    }
}
