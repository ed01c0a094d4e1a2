//! `/api/v1`, and its description. A route needs the rights that Kafka's request for the same thing
//! needs, since it sends that request as the caller.

pub(crate) mod acls;
pub(crate) mod brokers;
pub(crate) mod findings;
pub(crate) mod governance;
pub(crate) mod groups;
pub(crate) mod mirrors;
pub(crate) mod planning;
pub(crate) mod records;
pub(crate) mod subjects;
pub(crate) mod topic_changes;
pub(crate) mod topics;
pub(crate) mod traffic;

use axum::Router;
use axum::handler::Handler;
use axum::http::StatusCode;
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, get, on};
use utoipa::openapi::path::{HttpMethod, Operation, ParameterBuilder, ParameterIn, PathItem};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, Required, ResponseBuilder};
use utoipa::{OpenApi as _, PartialSchema};

use crate::problem::{Problem, Result};
use crate::reply::{self, Answer};

const PREFIX: &str = "/api/v1";

/// What a route gives.
pub(crate) type Reply<T> = Result<Answer<T>>;

/// Makes both the description and the routes, so that neither can have what the other lacks.
macro_rules! operations {
    ($($module:ident: $($handler:ident)+;)+) => {
        #[derive(utoipa::OpenApi)]
        #[openapi(
            info(title = "Klamm", description = "The admin API. Times are in milliseconds since the epoch."),
            components(schemas(Problem)),
            paths($($($module::$handler),+),+),
        )]
        struct Description;

        fn handlers() -> Router {
            let router = Router::new();
            // `utoipa::path` describes a handler in a type of this name.
            pastey::paste! {
                $($(let router = route::<$module::[<__path_ $handler>], _>(router, $module::$handler);)+)+
            }
            router
        }
    };
}

operations! {
    findings: get_overview get_findings list_silences add_silence remove_silence list_events;
    brokers: list_brokers get_vitals get_broker_settings run_probe;
    topics: list_topics get_topic list_partitions get_topic_settings list_deleted_topics;
    topic_changes: create_topic change_topic delete_topic restore_topic;
    records: search_records get_record;
    traffic: get_load get_load_history get_usage list_clients disconnect_clients;
    groups: list_groups get_group delete_group plan_reset set_offsets;
    subjects: list_subjects get_subject compare_versions;
    acls: whoami list_acls add_acl remove_acl check_access;
    governance: list_rules set_rule_mode delete_rule list_violations list_teams set_team delete_team;
    mirrors: list_mirrors get_mirror;
    planning: plan_capacity plan_live plan_keys plan_balance;
}

pub(crate) fn routes() -> Router {
    // The description takes megabytes and is seldom asked for, so it is not kept.
    let describe = async || reply::json(StatusCode::OK, &complete(Description::openapi()));
    handlers()
        .route("/api/openapi.json", get(describe))
        .route("/api/{*rest}", axum::routing::any(unknown))
        .layer(map_response(as_problem))
}

fn operations(item: &mut PathItem) -> impl Iterator<Item = &mut Operation> {
    [&mut item.get, &mut item.post, &mut item.put, &mut item.patch, &mut item.delete]
        .into_iter()
        .flatten()
}

fn route<Described: utoipa::Path, T: 'static>(
    router: Router,
    handler: impl Handler<T, ()>,
) -> Router {
    let method = match Described::methods()[..] {
        [HttpMethod::Get] => MethodFilter::GET,
        [HttpMethod::Post] => MethodFilter::POST,
        [HttpMethod::Put] => MethodFilter::PUT,
        [HttpMethod::Patch] => MethodFilter::PATCH,
        [HttpMethod::Delete] => MethodFilter::DELETE,
        _ => unreachable!("an operation has one of these methods"),
    };
    router.route(&format!("{PREFIX}{}", Described::path()), on(method, handler))
}

/// Adds what holds for every operation.
fn complete(mut description: OpenApi) -> OpenApi {
    let name = ParameterBuilder::new()
        .name("name")
        .parameter_in(ParameterIn::Path)
        .required(Required::True)
        .description(Some("Percent-encoded. The names `.` and `..` are written `~.` and `~..`."))
        .schema(Some(String::schema()))
        .build();
    let failure = ResponseBuilder::new()
        .description("A refusal or a failure")
        .content("application/json", Content::new(Some(Ref::from_schema_name("Problem"))))
        .build();
    for (path, mut item) in std::mem::take(&mut description.paths.paths) {
        for operation in operations(&mut item) {
            if path.contains("{name}") {
                operation.parameters.get_or_insert_default().insert(0, name.clone().into());
            }
            let responses = &mut operation.responses.responses;
            responses.insert("default".into(), failure.clone().into());
        }
        description.paths.paths.insert(format!("{PREFIX}{path}"), item);
    }
    let components = description.components.get_or_insert_default();
    // Which of these a node takes depends on its listeners. The empty one is no login.
    let mut ways = vec![SecurityRequirement::default()];
    for (name, scheme) in [("password", HttpAuthScheme::Basic), ("token", HttpAuthScheme::Bearer)] {
        components.add_security_scheme(name, SecurityScheme::Http(Http::new(scheme)));
        ways.push(SecurityRequirement::new(name, Vec::<String>::new()));
    }
    description.security = Some(ways);
    description
}

async fn unknown() -> Problem {
    Problem::new(StatusCode::NOT_FOUND, "there is no such route; /api/openapi.json lists them")
}

/// Gives axum's own refusals the shape of the rest.
async fn as_problem(response: Response) -> Response {
    match response.status() {
        status if status.is_success() || status == StatusCode::METHOD_NOT_ALLOWED => response,
        _ => Problem::behind(response).await.into_response(),
    }
}

/// For what Apache Kafka does not tell, and a node of an older release may not.
fn told<T>(answer: Option<T>) -> Reply<T> {
    let untold = || Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the brokers do not tell that");
    answer.map(Answer).ok_or_else(untold)
}
