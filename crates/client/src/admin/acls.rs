//! Reading, changing and explaining ACLs.

use std::net::IpAddr;
use std::time::Duration;

use klamm_metadata::{Acl, AclFilter, Action, InvalidAcl, Resource, ResourceType};
use klamm_wire::ErrorCode;
use klamm_wire::messages::create_acls::CreateAclsRequest;
use klamm_wire::messages::delete_acls::DeleteAclsRequest;
use klamm_wire::messages::describe_acls::DescribeAclsRequest;
use klamm_wire::messages::klamm_acls::CheckAccessRequest;
use tokio::time::{sleep, timeout};

use crate::{Client, Error, Refusal, Route};

/// Well within what a broker takes in one request.
const ACLS_PER_REQUEST: usize = 1000;
/// How long a change may take to show. Kafka answers before its brokers have it.
const SHOWN_TIMEOUT: Duration = Duration::from_secs(2);
const SHOWN_PAUSE: Duration = Duration::from_millis(20);

/// What a broker would decide about one action.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// Whom it is about.
    pub principal: String,
    /// The address that they connect from.
    pub host: String,
    /// The decision.
    pub is_allowed: bool,
    /// The rule that makes it, in words that follow "because".
    pub reason: String,
}

impl Client {
    /// The ACLs that pass `filter`, in order. If it names no kind, those on subjects are among them.
    pub async fn acls(&self, filter: &AclFilter) -> Result<Vec<Acl>, Error> {
        let mut acls = self.describe_acls(filter).await?;
        if filter.kind.is_none() && self.knows_subjects().await? {
            let kind = Some(ResourceType::Subject);
            acls.extend(self.describe_acls(&AclFilter { kind, ..filter.clone() }).await?);
        }
        Ok(acls)
    }

    /// Apache Kafka does not, and it has no CheckAccess either.
    async fn knows_subjects(&self) -> Result<bool, Error> {
        Ok(self.retrying(|| self.link(Route::Any)).await?.serves::<CheckAccessRequest>())
    }

    async fn describe_acls(&self, filter: &AclFilter) -> Result<Vec<Acl>, Error> {
        self.call(Route::Any, &DescribeAclsRequest::from(filter), |response| {
            Refusal::check(response.error_code, response.error_message.as_ref())?;
            Acl::described(&response).map_err(unreadable)
        })
        .await
    }

    /// Adds `acls`, of which some may be there already. After an error, others may have been added.
    pub async fn add_acls(&self, acls: &[Acl]) -> Result<(), Error> {
        let has_subject = acls.iter().any(|acl| acl.resources.kind == ResourceType::Subject);
        if has_subject && !self.knows_subjects().await? {
            let message = Some("only Klamm has ACLs on subjects".into());
            return Err(Refusal { code: ErrorCode::INVALID_REQUEST, message }.into());
        }
        for some in acls.chunks(ACLS_PER_REQUEST) {
            let request = CreateAclsRequest { creations: some.iter().map(Into::into).collect() };
            self.call(Route::Controller, &request, |response| {
                let mut results = response.results.iter();
                Ok(results
                    .try_for_each(|it| Refusal::check(it.error_code, it.error_message.as_ref()))?)
            })
            .await?;
        }
        self.await_shown(acls.last(), true).await;
        Ok(())
    }

    /// Removes `acls`, of which some may be gone already. After an error, others may have been too.
    pub async fn remove_acls(&self, acls: &[Acl]) -> Result<(), Error> {
        for some in acls.chunks(ACLS_PER_REQUEST) {
            let filters = some.iter().map(|acl| (&AclFilter::exactly(acl)).into()).collect();
            self.call(Route::Controller, &DeleteAclsRequest { filters }, |response| {
                let mut results = response.filter_results.iter();
                Ok(results
                    .try_for_each(|it| Refusal::check(it.error_code, it.error_message.as_ref()))?)
            })
            .await?;
        }
        self.await_shown(acls.last(), false).await;
        Ok(())
    }

    /// Whether `principal` may do `action` from `host`, or else from where this client is. Only
    /// Klamm can say.
    pub async fn check_access(
        &self,
        principal: &str,
        host: Option<IpAddr>,
        action: Action,
        resource: Resource<'_>,
    ) -> Result<Access, Error> {
        let request = CheckAccessRequest {
            principal: Some(principal.into()),
            host: host.map(|host| host.to_string().into()),
            resource_type: resource.kind.code(),
            resource_name: resource.name.into(),
            operation: action.code(),
        };
        self.call(Route::Any, &request, |response| {
            Refusal::check(response.error_code, response.error_message.as_ref())?;
            Ok(Access {
                principal: response.principal.to_string(),
                host: response.host.to_string(),
                is_allowed: response.is_allowed,
                reason: response.reason.to_string(),
            })
        })
        .await
    }

    /// The change is made, so it is no failure if this client can no longer see it.
    async fn await_shown(&self, acl: Option<&Acl>, is_present: bool) {
        let Some(filter) = acl.map(AclFilter::exactly) else { return };
        let shown = async {
            while self.acls(&filter).await.is_ok_and(|found| found.is_empty() == is_present) {
                sleep(SHOWN_PAUSE).await;
            }
        };
        _ = timeout(SHOWN_TIMEOUT, shown).await;
    }
}

fn unreadable(_: InvalidAcl) -> Error {
    Error::Incomplete("form of ACL that this version knows")
}
