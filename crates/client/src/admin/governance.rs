//! Reading and changing rules and teams, which only Klamm has.

use klamm_wire::Str;
use klamm_wire::messages::klamm_governance::{
    AlterGovernanceRequest, DescribeGovernanceRequest, DescribeGovernanceResponse,
    ListViolationsRequest, ViolationData,
};

use crate::{Client, Error, Refusal, Route};

impl Client {
    /// The rules, and the teams with what they use.
    pub async fn governance(&self) -> Result<DescribeGovernanceResponse, Error> {
        self.call(Route::Any, &DescribeGovernanceRequest {}, |response| {
            response.error_code.into_result()?;
            Ok(response)
        })
        .await
    }

    /// Makes all the changes in `request`, or none.
    pub async fn alter_governance(&self, request: &AlterGovernanceRequest) -> Result<(), Error> {
        self.call(Route::Any, request, |response| {
            Ok(Refusal::check(response.error_code, response.error_message.as_ref())?)
        })
        .await
    }

    /// How the topics that exist break the rules, in order of topic.
    pub async fn violations(&self) -> Result<Vec<ViolationData>, Error> {
        let (mut violations, mut next) = (Vec::new(), Some(Str::default()));
        while let Some(first_topic) = next {
            let request = ListViolationsRequest { first_topic };
            let page = self.call(Route::Any, &request, |response| {
                response.error_code.into_result()?;
                Ok(response)
            });
            let page = page.await?;
            violations.extend(page.violations);
            next = page.next_topic.filter(|next| *next > request.first_topic);
        }
        Ok(violations)
    }
}
