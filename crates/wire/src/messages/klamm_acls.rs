//! What Klamm can say about ACLs and Kafka cannot.

use klamm_wire_derive::Wire;

use crate::{ErrorCode, Str};

/// Asks whether an action would be allowed, and by which rule.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 10030, versions = 0..=0, flexible_from = 0)]
pub struct CheckAccessRequest {
    /// Such as `User:alice`, or null for the sender.
    pub principal: Option<Str>,
    /// The IP address that it connects from, or null for the sender's.
    pub host: Option<Str>,
    /// As in an ACL.
    pub resource_type: i8,
    /// A resource, which need not exist.
    pub resource_name: Str,
    /// As in an ACL.
    pub operation: i8,
}

/// What this node would decide.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct CheckAccessResponse {
    /// Set if it will not say.
    pub error_code: ErrorCode,
    /// The cause and the remedy.
    pub error_message: Option<Str>,
    /// The principal that the decision is about.
    pub principal: Str,
    /// And the address.
    pub host: Str,
    /// The decision.
    pub is_allowed: bool,
    /// The rule that made it, in words that follow "because".
    pub reason: Str,
}
