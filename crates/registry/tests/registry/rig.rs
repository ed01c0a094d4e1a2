//! A topic in memory, and registries on it.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::http::Request;
use bytes::Bytes;
use klamm_metadata::{Action, Resource};
use klamm_records::{BatchBuilder, Compression, batches};
use klamm_registry::{Caller, Intent, Pending, Registry, Store};
use klamm_wire::messages::klamm_schema_log::{
    AppendSchemaLogResponse, ReadSchemaLogResponse, SchemaLogPosition,
};
use klamm_wire::{ErrorCode, Timestamp};
use parking_lot::Mutex;
pub(crate) use serde_json::{Value, json};

/// Fewer than most tests write, so that they read several pages.
const PAGE_RECORDS: usize = 5;

pub(crate) type Record = (String, Option<String>);

#[derive(Clone, Default)]
pub(crate) struct Topic(pub(crate) Arc<Mutex<Log>>);

#[derive(Default)]
pub(crate) struct Log {
    /// By offset. Compaction leaves gaps.
    records: Vec<Option<Record>>,
    pub(crate) is_down: bool,
    /// The next append is made, but its sender is not told so.
    pub(crate) loses_a_reply: bool,
}

impl Topic {
    pub(crate) fn push(&self, key: &str, value: Option<&str>) {
        self.0.lock().records.push(Some((key.into(), value.map(String::from))));
    }

    pub(crate) fn records(&self) -> Vec<Record> {
        self.0.lock().records.iter().flatten().cloned().collect()
    }

    /// A copy with only the last record of each key, and no tombstone.
    pub(crate) fn compacted(&self) -> Topic {
        let records = self.records();
        let last = BTreeMap::from_iter(records.iter().enumerate().map(|(at, it)| (&it.0, at)));
        let kept = records.iter().enumerate().map(|(at, record)| {
            (last[&record.0] == at && record.1.is_some()).then(|| record.clone())
        });
        Topic(Arc::new(Mutex::new(Log { records: kept.collect(), ..Log::default() })))
    }

    /// One more node's registry.
    pub(crate) fn node(&self) -> Node {
        Node { registry: Registry::new(self.clone()), topic: self.clone(), denied: None }
    }
}

impl Store for Topic {
    fn confirm_leader(&self) -> Pending<'_, bool> {
        Box::pin(async { true })
    }

    fn create(&self) -> Pending<'_, Result<(), String>> {
        unreachable!("this topic exists")
    }

    fn read(&self, from: SchemaLogPosition) -> Pending<'_, ReadSchemaLogResponse> {
        let (log, first) = (self.0.lock(), from.offset as usize);
        let end = log.records.len().min(first + PAGE_RECORDS);
        let batches = log.records[first..end].iter().flatten().map(|(key, value)| {
            let (mut batch, value) = (BatchBuilder::new(Compression::None), value.as_deref());
            batch.push(Timestamp(1), Some(key.as_bytes()), value.map(str::as_bytes), &[]);
            batch.build().to_bytes()
        });
        let page = ReadSchemaLogResponse {
            error_code: if log.is_down { ErrorCode::LEADER_NOT_AVAILABLE } else { ErrorCode::NONE },
            records: Vec::from_iter(batches).concat().into(),
            next: SchemaLogPosition { offset: end as i64, ..from },
            is_at_end: end == log.records.len(),
            ..Default::default()
        };
        Box::pin(async { page })
    }

    fn append(&self, at: SchemaLogPosition, batch: Bytes) -> Pending<'_, AppendSchemaLogResponse> {
        let (mut log, mut error_code) = (self.0.lock(), ErrorCode::OFFSET_OUT_OF_RANGE);
        if let Some(batch) =
            batches(&batch).next().filter(|_| at.offset as usize == log.records.len())
        {
            let text = |bytes: &[u8]| String::from_utf8(bytes.into()).unwrap();
            let mut records = batch.unwrap().records();
            while let Some(record) = records.next_record().unwrap() {
                log.records.push(Some((text(record.key.unwrap()), record.value.map(text))));
            }
            let is_lost = std::mem::take(&mut log.loses_a_reply);
            error_code = if is_lost { ErrorCode::REQUEST_TIMED_OUT } else { ErrorCode::NONE };
        }
        Box::pin(async move { AppendSchemaLogResponse { error_code, error_message: None } })
    }
}

/// It may do all but this.
struct Anyone(Option<Action>);

impl Caller for Anyone {
    fn principal(&self) -> &str {
        "User:ANONYMOUS"
    }

    fn may(&self, action: Action, resource: Resource<'_>) -> bool {
        self.could(action, resource)
    }

    fn could(&self, action: Action, _: Resource<'_>) -> bool {
        self.0 != Some(action)
    }

    fn begin<'a>(&'a self, _: &'a Intent) -> Pending<'a, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }
}

#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) registry: Registry,
    pub(crate) topic: Topic,
    /// What its callers may not do.
    pub(crate) denied: Option<Action>,
}

/// The body of a success, or else the `error_code`.
pub(crate) type Reply = Result<Value, u64>;

impl Node {
    pub(crate) fn new() -> Node {
        Topic::default().node()
    }

    /// The status and the body for a request such as `GET /subjects`.
    pub(crate) async fn send(&self, line: &str, media_type: &str, body: String) -> (u16, Value) {
        let (method, path) = line.split_once(' ').unwrap();
        let request =
            Request::builder().method(method).uri(path).header("content-type", media_type);
        let response = self
            .registry
            .serve(Arc::new(Anyone(self.denied)), request.body(Body::from(body)).unwrap());
        let (head, body) = response.await.into_parts();
        let body = to_bytes(body, usize::MAX).await.unwrap();
        (head.status.as_u16(), serde_json::from_slice(&body).unwrap_or_default())
    }

    pub(crate) async fn ask_with(&self, line: &str, body: Value) -> Reply {
        let (status, body) = self.send(line, "application/json", body.to_string()).await;
        let Some(code) = body["error_code"].as_u64() else { return Ok(body) };
        assert!(code.to_string().starts_with(&status.to_string()), "{status}: {body}");
        Err(code)
    }

    pub(crate) async fn ask(&self, line: &str) -> Reply {
        self.ask_with(line, Value::Null).await
    }

    /// The id and the version.
    pub(crate) async fn register(&self, subject: &str, body: Value) -> Result<(u64, u64), u64> {
        let reply = self.ask_with(&format!("POST /subjects/{subject}/versions"), body).await?;
        Ok((reply["id"].as_u64().unwrap(), reply["version"].as_u64().unwrap()))
    }

    pub(crate) async fn set_level(&self, scope: &str, level: &str) {
        let set = json!({ "compatibility": level });
        assert_eq!(self.ask_with(&format!("PUT /config/{scope}"), set.clone()).await, Ok(set));
    }
}

/// The body for an Avro record with fields such as `id:int`, or `note:string?` with a default.
pub(crate) fn record(name: &str, fields: &str) -> Value {
    let fields = fields.split_whitespace().map(|field| {
        let (name, kind) = field.split_once(':').unwrap();
        match kind.strip_suffix('?') {
            Some(kind) => json!({ "name": name, "type": ["null", kind], "default": null }),
            None => json!({ "name": name, "type": kind }),
        }
    });
    let schema = json!({ "type": "record", "name": name, "fields": Vec::from_iter(fields) });
    json!({ "schema": schema.to_string() })
}

/// `body` with the fields of `more`.
pub(crate) fn with(mut body: Value, more: Value) -> Value {
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    body
}

/// The body for a record that uses the record `Part`, from a version of `subject`.
pub(crate) fn using_part(subject: &str, version: i32) -> Value {
    let references = json!([{ "name": "Part", "subject": subject, "version": version }]);
    with(record("Whole", "part:Part"), json!({ "references": references }))
}
