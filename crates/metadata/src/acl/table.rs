//! A cluster's ACLs, arranged so that a decision reads only those that bear on it.

use std::iter;
use std::sync::Arc;

use imbl::OrdMap;

use super::{Acl, AclFilter, PatternFilter, PatternType, Resource, ResourceType, WILDCARD};

/// The ACLs under each name. They are in order, and so by principal, and there is at least one.
type ByName = OrdMap<Arc<str>, Arc<Vec<Acl>>>;

/// Every ACL of a cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Acls {
    patterns: OrdMap<(ResourceType, PatternType), ByName>,
    count: usize,
}

impl Acls {
    /// Every ACL, in order.
    pub fn iter(&self) -> impl Iterator<Item = Acl> {
        self.all().cloned()
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Whether this very ACL is one of them.
    pub fn contains(&self, acl: &Acl) -> bool {
        let resources = &acl.resources;
        self.named(resources.kind, resources.pattern, &resources.name).binary_search(acl).is_ok()
    }

    /// Those about any resource of this kind.
    pub fn of_kind(&self, kind: ResourceType) -> impl Iterator<Item = &Acl> {
        let tables = self.patterns.iter().filter(move |((its_kind, _), _)| *its_kind == kind);
        tables.flat_map(|(_, names)| names.values()).flat_map(|acls| acls.iter())
    }

    /// Those about `resource`, for one pattern at a time: its name, its prefixes from the longest,
    /// and the wildcard. Each list is in order of principal, and none is empty.
    pub fn covering(&self, resource: Resource<'_>) -> impl Iterator<Item = &[Acl]> {
        let literal = move |name| self.named(resource.kind, PatternType::Literal, name);
        let own = (resource.name != WILDCARD).then(|| literal(resource.name));
        let all = own.into_iter().chain(self.prefixing(resource)).chain([literal(WILDCARD)]);
        all.filter(|acls| !acls.is_empty())
    }

    /// Those that are about a prefix of `resource`'s name, from the longest.
    pub fn prefixing(&self, resource: Resource<'_>) -> impl Iterator<Item = &[Acl]> {
        let prefixes = self.patterns.get(&(resource.kind, PatternType::Prefixed));
        // Every prefix that is yet to be found is a prefix of this.
        let mut rest = resource.name;
        iter::from_fn(move || {
            while !rest.is_empty() {
                // A prefix sorts before `rest`, and so does whatever else begins with that prefix.
                let (nearest, acls) = prefixes?.get_prev(rest)?;
                let pairs = iter::zip(nearest.bytes(), rest.bytes());
                let shared = pairs.take_while(|(left, right)| left == right).count();
                if shared == nearest.len() {
                    rest = &rest[..rest.floor_char_boundary(shared.saturating_sub(1))];
                    return Some(acls.as_slice());
                }
                rest = &rest[..rest.floor_char_boundary(shared)];
            }
            None
        })
    }

    /// Those that pass `filter`, in order. If it names a resource, no other ACL is looked at.
    pub fn matching(&self, filter: &AclFilter) -> Vec<&Acl> {
        let kinds = ResourceType::ALL.iter().copied();
        let mut found: Vec<_> = match (filter.name.as_deref(), filter.pattern) {
            (None, _) => self.all().collect(),
            (Some(name), PatternFilter::Covering) => {
                kinds.flat_map(|kind| self.covering(Resource { kind, name })).flatten().collect()
            }
            (Some(name), _) => {
                let named =
                    |kind| PatternType::ALL.iter().map(move |&it| self.named(kind, it, name));
                kinds.flat_map(named).flatten().collect()
            }
        };
        found.retain(|acl| filter.passes(acl));
        found.sort();
        found
    }

    fn all(&self) -> impl Iterator<Item = &Acl> {
        self.patterns.values().flat_map(ByName::values).flat_map(|acls| acls.iter())
    }

    fn named(&self, kind: ResourceType, pattern: PatternType, name: &str) -> &[Acl] {
        let names = self.patterns.get(&(kind, pattern));
        names.and_then(|names| names.get(name)).map_or(&[], |acls| acls.as_slice())
    }

    pub(crate) fn add(&mut self, acl: &Acl) {
        let names = self.patterns.entry((acl.resources.kind, acl.resources.pattern)).or_default();
        let acls = names.entry(acl.resources.name.clone()).or_default();
        if let Err(place) = acls.binary_search(acl) {
            Arc::make_mut(acls).insert(place, acl.clone());
            self.count += 1;
        }
    }

    pub(crate) fn remove(&mut self, acl: &Acl) {
        let (key, name) = ((acl.resources.kind, acl.resources.pattern), &acl.resources.name);
        let Some(names) = self.patterns.get_mut(&key) else { return };
        let Some(acls) = names.get_mut(name) else { return };
        let Ok(place) = acls.binary_search(acl) else { return };
        Arc::make_mut(acls).remove(place);
        self.count -= 1;
        if acls.is_empty() {
            names.remove(name);
        }
        if names.is_empty() {
            self.patterns.remove(&key);
        }
    }
}
