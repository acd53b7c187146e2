//! The errors that have an exit code of their own.

use crate::record::Exit;

/// Why the tool cannot go on. Any other error means [`Exit::Incomplete`].
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// A flag, a job or an env file is wrong. The text names the cause and the cure.
    #[error("{0}")]
    Usage(String),
    /// The unchanged project does not build, pass its checks or run its benchmarks.
    #[error("{0}")]
    BrokenBaseline(String),
    /// The run was cancelled.
    #[error("interrupted")]
    Interrupted,
}

impl Failure {
    /// A [`Failure::Usage`], ready to return.
    pub fn usage(message: impl Into<String>) -> anyhow::Error {
        Self::Usage(message.into()).into()
    }

    /// The exit code that `error` calls for.
    pub fn exit_for(error: &anyhow::Error) -> Exit {
        match error.downcast_ref() {
            Some(Self::Usage(_)) => Exit::Usage,
            Some(Self::BrokenBaseline(_)) => Exit::BrokenBaseline,
            Some(Self::Interrupted) => Exit::Interrupted,
            None => Exit::Incomplete,
        }
    }
}
