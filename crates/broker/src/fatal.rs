//! What happens when a task that the node cannot do without panics.

/// Ends the process if its thread or task panics. Tokio would carry on without the task, and the
/// node would then serve on with a part of it stuck.
pub(crate) struct AbortOnPanic;

impl Drop for AbortOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            std::process::abort();
        }
    }
}
