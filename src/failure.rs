//! The errors that have an exit code of their own.

use crate::record::Exit;
use crate::text::abridge;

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
    /// A [`Failure::Usage`], ready to return. However much input it quotes, it stays short.
    pub fn usage(message: impl Into<String>) -> anyhow::Error {
        Self::Usage(abridge(&message.into())).into()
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

/// Why work on a copy of the project gave nothing. Who is to blame depends on whose copy it is.
#[derive(Debug)]
pub enum Fault {
    /// The project's files or code are at fault. The text may quote their output.
    Project(String),
    /// The tool cannot go on.
    Tool(anyhow::Error),
}

impl Fault {
    /// As an error. `blame` makes one of the project's fault.
    pub fn or_error(self, blame: impl FnOnce(String) -> anyhow::Error) -> anyhow::Error {
        match self {
            Self::Project(why) => blame(why),
            Self::Tool(error) => error,
        }
    }

    /// Splits `outcome`, for a caller that goes on after the project's fault.
    pub fn tolerate<T>(outcome: Result<T, Self>) -> anyhow::Result<Result<T, String>> {
        match outcome {
            Ok(value) => Ok(Ok(value)),
            Err(Self::Project(why)) => Ok(Err(why)),
            Err(Self::Tool(error)) => Err(error),
        }
    }
}

impl<E: Into<anyhow::Error>> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::Tool(error.into())
    }
}
