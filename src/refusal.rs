//! Why a request about a run was turned down.

use std::path::PathBuf;

use crate::failure::Failure;
use crate::record::Stage;

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    /// The text names what is wrong with the request, and the cure.
    #[error("{0}")]
    Invalid(String),
    /// The job would reach something that the service's owner did not allow.
    #[error("{0}")]
    NotAllowed(String),
    #[error("there is no run `{0}`")]
    NoSuchRun(String),
    #[error("there is no task {0}")]
    NoSuchTask(String),
    #[error("run {run} has no artifact {path}")]
    NoSuchArtifact { run: String, path: String },
    #[error("{0:#}")]
    NoStoredRequest(anyhow::Error),
    #[error("{} is larger than 8 MiB; read it from the disk", .0.display())]
    ArtifactTooLarge(PathBuf),
    #[error("every slot is taken; wait for a run to end, or cancel one")]
    NoFreeSlot { active: Vec<String>, slots: usize },
    #[error("another run is using this checkout; wait for it, or cancel it")]
    CheckoutInUse { run: String, checkout: PathBuf },
    #[error("the server is shutting down")]
    ShuttingDown,
    #[error("run {0} does not wait for that answer")]
    NotWaiting(String),
    #[error("the run is paused; answer it")]
    RetryWhilePaused,
    #[error("the patch failed final validation, and that is not rolled again")]
    RetryOfFailedValidation,
    #[error("the run did not break off in `{}`", .0.as_str())]
    NothingToRetry(Stage),
    #[error("only a search whose patch failed final validation can be recovered")]
    NothingToRecover,
    #[error("recovery was stopped for this run")]
    RecoveryStopped,
    #[error("the run has moved on meanwhile; look at it again")]
    RunChanged,
    /// No fault of the request.
    #[error("{0:#}")]
    Internal(anyhow::Error),
}

impl Cause {
    /// As an error whose exit code says whose fault it is.
    pub fn into_failure(self) -> anyhow::Error {
        match self {
            Self::Internal(_) | Self::ShuttingDown => self.into(),
            _ => Failure::usage(self.to_string()),
        }
    }
}

impl From<anyhow::Error> for Cause {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast_ref() {
            Some(Failure::Usage(_)) => Self::Invalid(format!("{error:#}")),
            _ => Self::Internal(error),
        }
    }
}
