//! The table of APIs and their versions.

use super::Api;

#[derive(Default)]
pub(crate) struct ApiTable {
    apis: Vec<Box<dyn std::any::Any + Send + Sync>>,
}

impl ApiTable {
    pub(crate) fn add(&mut self, api: impl Api) {
        self.apis.push(Box::new(api));
    }
}
