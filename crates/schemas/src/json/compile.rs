//! From documents to a graph. Subschemas wait in a queue, so no chain of references recurses.

use std::collections::{BTreeMap, VecDeque};
use std::ptr;
use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value;

use super::budget::Budget;
use super::field::{Edge, Field, Fields};
use super::graph::{ANY, Graph, Id, Logic, NEVER, Node, Rules};
use super::keywords::{Keywords, Mistake};
use super::link;
use super::pattern::{BadPattern, Pattern};
use super::resolve::{Draft, Located, Resolver};
use super::text::quoted;
use super::types::Types;
use crate::InvalidSchema;

/// What parsing may take. A step stands for a few bytes of the result too.
const STEPS: usize = 20_000_000;
const STEPS_PER_NODE: usize = 100;

pub(super) fn compile(root: &Value, imports: &[(&str, Value)]) -> Result<Graph, InvalidSchema> {
    let budget = Budget::new(STEPS);
    let never = Node { rules: Rules { types: Types::NONE, ..Rules::default() }, ..Node::default() };
    let compiler = Compiler {
        resolver: Resolver::new(root, imports, &budget),
        budget: &budget,
        nodes: vec![Node::default(), never],
        places: vec![Field::ROOT; 2],
        fields: Fields::default(),
        ids: HashMap::default(),
        patterns: HashMap::default(),
        waiting: VecDeque::new(),
        flaw: None,
    };
    let graph = compiler.run();
    if budget.is_spent() {
        return Err(InvalidSchema::TooLarge(
            "the schema has too many subschemas, or too large patterns; simplify it".to_owned(),
        ));
    }
    graph
}

struct Compiler<'a> {
    resolver: Resolver<'a>,
    budget: &'a Budget,
    nodes: Vec<Node>,
    /// Where each node was first reached.
    places: Vec<Field>,
    fields: Fields<'a>,
    ids: HashMap<*const Value, Id>,
    patterns: HashMap<&'a str, Arc<Pattern>>,
    waiting: VecDeque<Site<'a>>,
    flaw: Option<InvalidSchema>,
}

/// A subschema, and the node that it becomes.
#[derive(Clone, Copy)]
struct Site<'a> {
    at: Located<'a>,
    id: Id,
    keywords: Keywords<'a>,
}

impl<'a> Compiler<'a> {
    fn run(mut self) -> Result<Graph, InvalidSchema> {
        let top = self.resolver.root();
        let root = self.node_for(top, Field::ROOT).ok_or_else(|| {
            InvalidSchema::Malformed("a JSON schema must be an object, true or false".to_owned())
        })?;
        let site = self.waiting.front().copied();
        self.drain()?;
        let mut definitions = BTreeMap::new();
        if let Some(site) = site {
            for keyword in ["definitions", "$defs"] {
                let named = self.named(site, keyword, Edge::Definition);
                definitions.extend(named.map_err(|mistake| self.refusal(root, mistake))?);
            }
        }
        self.drain()?;
        link::link(&mut self.nodes, self.budget)
            .map_err(|(id, mistake)| self.refusal(id, mistake))?;
        let weight = self.nodes.iter().map(|node| node.weight).sum();
        let automaton_bytes = self.patterns.values().map(|it| it.automaton_bytes()).sum();
        Ok(Graph { nodes: self.nodes, root, definitions, weight, automaton_bytes, flaw: self.flaw })
    }

    fn drain(&mut self) -> Result<(), InvalidSchema> {
        while let Some(site) = self.waiting.pop_front().filter(|_| !self.budget.is_spent()) {
            self.nodes[site.id] = self.node(site).map_err(|it| self.refusal(site.id, it))?;
        }
        Ok(())
    }

    fn refusal(&self, id: Id, mistake: Mistake) -> InvalidSchema {
        let field = self.fields.name(self.places[id]);
        match mistake {
            Mistake::Malformed(what) => InvalidSchema::Malformed(format!("at {field}, {what}")),
            Mistake::TooLarge(what) => InvalidSchema::TooLarge(format!("at {field}, {what}")),
        }
    }

    fn add(&mut self, node: Node, field: Field) -> Id {
        self.nodes.push(node);
        self.places.push(field);
        self.nodes.len() - 1
    }

    /// None if what is at `at` is no schema.
    fn node_for(&mut self, at: Located<'a>, field: Field) -> Option<Id> {
        let map = match at.schema {
            Value::Bool(false) => return Some(NEVER),
            Value::Bool(true) => return Some(ANY),
            other => other.as_object()?,
        };
        if let Some(&id) = self.ids.get(&ptr::from_ref(at.schema)) {
            return Some(id);
        }
        if map.is_empty() || !self.budget.spend(STEPS_PER_NODE) {
            return Some(ANY);
        }
        let id = self.add(Node::default(), field);
        self.ids.insert(at.schema, id);
        let keywords = Keywords { map, draft: self.resolver.draft(at) };
        self.waiting.push_back(Site { at, id, keywords });
        Some(id)
    }

    fn child(&mut self, site: Site<'a>, edge: Edge<'a>, schema: &'a Value) -> Option<Id> {
        let field = self.fields.child(self.places[site.id], edge);
        self.node_for(self.resolver.inside(site.at, schema), field)
    }

    fn single(
        &mut self,
        site: Site<'a>,
        keyword: &str,
        edge: Edge<'a>,
    ) -> Result<Option<Id>, Mistake> {
        site.keywords.read(keyword, "a schema", |schema| self.child(site, edge, schema))
    }

    fn listed(
        &mut self,
        site: Site<'a>,
        keyword: &str,
        edge: fn(usize) -> Edge<'a>,
    ) -> Result<Option<Vec<Id>>, Mistake> {
        site.keywords.read(keyword, "a list of schemas", |list| {
            let schemas = list.as_array()?.iter().enumerate();
            schemas.map(|(index, schema)| self.child(site, edge(index), schema)).collect()
        })
    }

    fn named(
        &mut self,
        site: Site<'a>,
        keyword: &str,
        edge: fn(&'a str) -> Edge<'a>,
    ) -> Result<BTreeMap<String, Id>, Mistake> {
        let mut named = BTreeMap::new();
        for (name, schema) in site.keywords.members(keyword)? {
            named.insert(name.clone(), self.member(site, keyword, name, edge, schema)?);
        }
        Ok(named)
    }

    fn member(
        &mut self,
        site: Site<'a>,
        keyword: &str,
        name: &'a str,
        edge: fn(&'a str) -> Edge<'a>,
        schema: &'a Value,
    ) -> Result<Id, Mistake> {
        self.child(site, edge(name), schema).ok_or_else(|| {
            let name = quoted(name);
            Mistake::Malformed(format!("{name} in {keyword} must be an object, true or false"))
        })
    }

    fn pattern(&mut self, site: Site<'a>, text: &'a str) -> Result<Arc<Pattern>, Mistake> {
        if let Some(known) = self.patterns.get(text) {
            return Ok(Arc::clone(known));
        }
        let what = |error: BadPattern| format!("the pattern {} {error}", quoted(text));
        let pattern = Arc::new(match Pattern::compile(text, self.budget) {
            Ok(pattern) => pattern,
            Err(error @ BadPattern::TooLarge) => return Err(Mistake::TooLarge(what(error))),
            Err(error @ BadPattern::Unsupported) => {
                if self.flaw.is_none() {
                    self.flaw = Some(self.refusal(site.id, Mistake::Malformed(what(error))));
                }
                Pattern::unenforced(text)
            }
        });
        self.patterns.insert(text, Arc::clone(&pattern));
        Ok(pattern)
    }

    fn node(&mut self, site: Site<'a>) -> Result<Node, Mistake> {
        let keywords = site.keywords;
        let all_of = self.references(site)?;
        let mut node = Node { all_of, notes: keywords.notes(), ..Node::default() };
        if keywords.draft <= Draft::V7 && !node.all_of.is_empty() {
            // These drafts ignore whatever stands beside a reference.
            return Ok(node);
        }
        node.rules = keywords.rules()?;
        if let Some(text) = keywords.read("pattern", "a string", Value::as_str)? {
            node.rules.pattern = Some(self.pattern(site, text)?);
        }
        node.all_of.extend(self.listed(site, "allOf", |_| Edge::AllOf)?.unwrap_or_default());
        for logic in self.logic(site)? {
            if self.budget.spend(STEPS_PER_NODE) {
                let part = Node { logic: Some(logic), ..Node::default() };
                node.all_of.push(self.add(part, self.places[site.id]));
            }
        }
        self.properties(site, &mut node)?;
        self.items(site, &mut node)?;
        Ok(node)
    }

    fn references(&mut self, site: Site<'a>) -> Result<Vec<Id>, Mistake> {
        let mut targets = Vec::new();
        for keyword in ["$ref", "$recursiveRef", "$dynamicRef"] {
            let Some(uri) = site.keywords.read(keyword, "a string", Value::as_str)? else {
                continue;
            };
            let target = match keyword {
                "$ref" => self.resolver.follow(site.at, uri, self.budget),
                _ => self.resolver.follow_dynamic(site.at, uri, self.budget),
            };
            let id = target.and_then(|target| {
                (self.node_for(target, self.places[site.id]))
                    .ok_or_else(|| format!("points to {}, which is not a schema", quoted(uri)))
            });
            targets.push(id.map_err(|what| Mistake::Malformed(format!("{keyword} {what}")))?);
        }
        Ok(targets)
    }

    fn logic(&mut self, site: Site<'a>) -> Result<Vec<Logic>, Mistake> {
        let mut logic = Vec::new();
        logic.extend(self.listed(site, "anyOf", Edge::AnyOf)?.map(Logic::AnyOf));
        logic.extend(self.listed(site, "oneOf", Edge::OneOf)?.map(Logic::OneOf));
        logic.extend(self.single(site, "not", Edge::Not)?.map(Logic::Not));
        if let Some(condition) = self.single(site, "if", Edge::If)? {
            let then = self.single(site, "then", Edge::Then)?.unwrap_or(ANY);
            let otherwise = self.single(site, "else", Edge::Else)?.unwrap_or(ANY);
            logic.push(Logic::If { condition, then, otherwise });
        }
        for keyword in ["dependencies", "dependentSchemas"] {
            for (name, schema) in site.keywords.members(keyword)? {
                if keyword != "dependencies" || !schema.is_array() {
                    let schema = self.member(site, keyword, name, Edge::With, schema)?;
                    logic.push(Logic::Dependent { property: name.clone(), schema });
                }
            }
        }
        Ok(logic)
    }

    fn properties(&mut self, site: Site<'a>, node: &mut Node) -> Result<(), Mistake> {
        node.properties = self.named(site, "properties", Edge::Property)?;
        for (text, schema) in site.keywords.members("patternProperties")? {
            let id = self.member(site, "patternProperties", text, Edge::Pattern, schema)?;
            node.pattern_properties.push((self.pattern(site, text)?, id));
        }
        node.other_properties = self.single(site, "additionalProperties", Edge::OtherProperties)?;
        node.unevaluated_properties =
            self.single(site, "unevaluatedProperties", Edge::UnevaluatedProperties)?;
        node.property_names = self.single(site, "propertyNames", Edge::Names)?;
        Ok(())
    }

    fn items(&mut self, site: Site<'a>, node: &mut Node) -> Result<(), Mistake> {
        let Keywords { map, draft } = site.keywords;
        let (tuple, others) = match map.get("items") {
            Some(Value::Array(_)) if draft < Draft::V2020 => ("items", "additionalItems"),
            _ => ("prefixItems", "items"),
        };
        node.tuple = self.listed(site, tuple, Edge::Item)?.unwrap_or_default();
        node.other_items = self.single(site, others, Edge::OtherItems)?;
        node.unevaluated_items = self.single(site, "unevaluatedItems", Edge::UnevaluatedItems)?;
        node.contains = self.single(site, "contains", Edge::Contains)?;
        Ok(())
    }
}
