//! Settings in environment variables, named as in Kafka's and Bitnami's container images.

/// What a variable means.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Variable {
    /// It gives the setting of this name.
    Setting(String),
    /// It is for Kafka's start scripts and JVM.
    Jvm,
    /// It is not meant for a broker.
    Unrelated,
}

pub(super) fn meaning(variable: &str) -> Variable {
    if matches!(variable, "CLUSTER_ID" | "KAFKA_KRAFT_CLUSTER_ID") {
        return Variable::Setting("cluster.id".into());
    }
    let Some(name) = variable.strip_prefix("KAFKA_") else { return Variable::Unrelated };
    if name == "OPTS"
        || name.ends_with("_OPTS")
        || ["JMX_", "LOG4J_", "TOOLS_LOG4J_"].iter().any(|prefix| name.starts_with(prefix))
    {
        return Variable::Jvm;
    }
    // Kubernetes gives each pod such variables for every service whose name starts with "kafka".
    let is_service_link = ["_PORT_", "_SERVICE_HOST"].iter().any(|part| variable.contains(part))
        || variable.ends_with("_PORT") && !variable.ends_with("_ADVERTISED_PORT");
    if is_service_link || matches!(name, "HOME" | "VERSION" | "DEBUG") {
        return Variable::Unrelated;
    }
    let name = name.strip_prefix("CFG_").unwrap_or(name).to_ascii_lowercase();
    Variable::Setting(name.replace('_', ".").replace("...", "-").replace("..", "_"))
}

/// Sorts variables so that, of two for one setting, the more specific comes last and wins.
pub(super) fn strength(variable: &str) -> (bool, bool) {
    (variable.starts_with("KAFKA_CFG_"), variable.starts_with("KAFKA_"))
}
