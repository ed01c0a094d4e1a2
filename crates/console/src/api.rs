//! `/api/v1`. A route needs the rights that Kafka's request for the same thing needs.

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::get;
use klamm_metadata::{Action, Resource, Topic};
use serde_json::{Value, json};

use crate::guard::Caller;
use crate::reply;

pub(crate) fn routes() -> Router {
    Router::new()
        .route("/api/v1/whoami", get(whoami))
        .route("/api/v1/topics", get(topics))
        .route("/api/v1/topics/{name}", get(topic))
}

async fn whoami(caller: Caller) -> Response {
    reply::json(StatusCode::OK, &json!({ "principal": caller.principal() }))
}

async fn topics(caller: Caller) -> Response {
    let image = caller.image();
    let shown =
        image.topics().filter(|it| caller.could(Action::Describe, Resource::topic(&it.name)));
    reply::json(StatusCode::OK, &shown.map(|topic| summary(topic)).collect())
}

async fn topic(caller: Caller, Path(name): Path<String>) -> Response {
    // A refusal is the same whether or not the topic exists.
    if !caller.may(Action::Describe, Resource::topic(&name)) {
        let message = format!("{} is not allowed Describe on Topic:{name}", caller.principal());
        return reply::error(StatusCode::FORBIDDEN, &message);
    }
    match caller.image().topic_named(&name) {
        Some(topic) => reply::json(StatusCode::OK, &summary(topic)),
        None => reply::error(StatusCode::NOT_FOUND, &format!("there is no topic {name:?}")),
    }
}

fn summary(topic: &Topic) -> Value {
    json!({
        "name": &*topic.name,
        "id": topic.id.to_string(),
        "partitions": topic.partition_count(),
        "replicas": topic.partition(0).map(|first| first.replication_factor()),
        "internal": topic.is_internal(),
    })
}
