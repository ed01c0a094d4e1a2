//! What can be said of a node only once all exist.

use foldhash::HashSet;

use super::budget::{Budget, steps_for};
use super::field::Edge;
use super::graph::{ANY, Id, Logic, Node, StandIns};
use super::keywords::Mistake;
use super::types::Types;

/// The longest chain of references and combinators that may apply to one value.
const CHAIN_MAX: usize = 200;

/// Refuses loops that consume no input, and fills in the nodes' derived fields.
pub(super) fn link(nodes: &mut Vec<Node>, budget: &Budget) -> Result<(), (Id, Mistake)> {
    let mut heights = vec![None; nodes.len()];
    for id in 0..nodes.len() {
        settle(nodes, id, &mut heights, &mut Vec::new())?;
        nodes[id].weight = weight(&nodes[id]);
    }
    for id in 0..nodes.len() {
        if nodes[id].unevaluated_properties.or(nodes[id].unevaluated_items).is_some() {
            let [weaker, stronger] = [Evaluated::Possibly, Evaluated::Surely].map(|evaluated| {
                let node = stand_in(nodes, id, evaluated, budget);
                nodes.push(Node { weight: weight(&node), ..node });
                nodes.len() - 1
            });
            nodes[id].stand_ins = Some(StandIns { weaker, stronger });
        }
    }
    Ok(())
}

/// Works out a node's possible types, and returns the length of the longest chain from it.
fn settle(
    nodes: &mut [Node],
    id: Id,
    heights: &mut [Option<usize>],
    chain: &mut Vec<Id>,
) -> Result<usize, (Id, Mistake)> {
    if chain.len() + heights[id].unwrap_or(0) > CHAIN_MAX {
        let what = format!("more than {CHAIN_MAX} references and combinators follow each other");
        return Err((chain[0], Mistake::TooLarge(what)));
    }
    if let Some(height) = heights[id] {
        return Ok(height);
    }
    if chain.contains(&id) {
        let what = "references form a cycle that never reaches a value; \
                    a schema may refer to itself only inside a property or an item";
        return Err((id, Mistake::Malformed(what.to_owned())));
    }
    chain.push(id);
    let mut height = 0;
    let children: Vec<Id> = nodes[id].edges_in_place().into_iter().map(|(_, id)| id).collect();
    for child in children {
        height = height.max(1 + settle(nodes, child, heights, chain)?);
    }
    chain.pop();
    nodes[id].possible = possible(nodes, &nodes[id]);
    heights[id] = Some(height);
    Ok(height)
}

fn possible(nodes: &[Node], node: &Node) -> Types {
    let either = |ids: &[Id]| ids.iter().fold(Types::NONE, |all, &id| all | nodes[id].possible);
    let own = match (&node.logic, &node.rules.values) {
        (Some(Logic::AnyOf(branches) | Logic::OneOf(branches)), _) => either(branches),
        (Some(Logic::If { then, otherwise, .. }), _) => either(&[*then, *otherwise]),
        (Some(Logic::Not(id)), _) if nodes[*id].is_any() => Types::NONE,
        (_, Some(values)) => {
            values.values().fold(Types::NONE, |all, it| all | Types::of(it.root().shape()))
        }
        _ => Types::ALL,
    };
    node.all_of.iter().fold(own & node.rules.types, |all, &id| all & nodes[id].possible)
}

fn weight(node: &Node) -> usize {
    let rules = &node.rules;
    let texts = (rules.values.iter().flat_map(|values| values.keys()))
        .chain(&rules.required)
        .chain(rules.dependencies.keys())
        .chain(rules.dependencies.values().flatten())
        .chain(rules.pattern.iter().map(|pattern| &pattern.text));
    let edges = node.edges().map(|(edge, _)| match edge {
        Edge::Property(text) | Edge::Pattern(text) | Edge::With(text) => steps_for(text),
        _ => 1,
    });
    1 + texts.map(|text| steps_for(text)).chain(edges).sum::<usize>()
}

/// Which properties and items a stand-in exempts from the `unevaluated` keywords.
#[derive(Clone, Copy, PartialEq)]
enum Evaluated {
    /// Those that any subschema for the same value mentions.
    Possibly,
    /// Those that a subschema mentions which every value must fit.
    Surely,
}

fn stand_in(nodes: &[Node], id: Id, evaluated: Evaluated, budget: &Budget) -> Node {
    let mut stand_in = Node {
        other_properties: nodes[id].unevaluated_properties,
        other_items: nodes[id].unevaluated_items,
        ..Node::default()
    };
    let (mut waiting, mut seen) = (vec![id], HashSet::default());
    while let Some(next) = waiting.pop() {
        let node = &nodes[next];
        if !seen.insert(next) || !budget.spend(20 * node.weight) {
            continue;
        }
        stand_in.properties.extend(node.properties.keys().map(|name| (name.clone(), ANY)));
        let patterns = node.pattern_properties.iter().map(|(pattern, _)| (pattern.clone(), ANY));
        stand_in.pattern_properties.extend(patterns);
        stand_in.tuple.resize(stand_in.tuple.len().max(node.tuple.len()), ANY);
        let is_nested = next != id;
        if node.other_properties.is_some() || (is_nested && node.unevaluated_properties.is_some()) {
            stand_in.other_properties = None;
        }
        if node.other_items.is_some()
            || (is_nested && node.unevaluated_items.is_some())
            || (evaluated == Evaluated::Possibly && node.rules.contained.are_evaluated)
        {
            stand_in.other_items = None;
        }
        waiting.extend(node.edges_in_place().into_iter().filter_map(|(edge, child)| {
            let counts = evaluated == Evaluated::Possibly && edge != Edge::Not;
            (counts || edge == Edge::AllOf).then_some(child)
        }));
    }
    stand_in
}
