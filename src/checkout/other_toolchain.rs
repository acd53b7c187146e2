//! Checkouts that are built with another toolchain than the baseline's.

use std::sync::Arc;

use anyhow::Result;

use super::{Checkout, Environment, Setup};
use crate::cargo::Toolchain;

impl Checkout {
    /// A stand-in for this baseline, to check other trees out on. They are built with `toolchain`,
    /// under the baseline's settings and grants. Cargo keeps each compiler's builds apart.
    pub fn with_toolchain(&self, setup: &Setup, toolchain: &Toolchain) -> Result<Self> {
        let setup = Setup { toolchain: Some(toolchain), ..*setup };
        let files = setup.slot.trees()?.files(self.tree)?;
        let mut environment = Environment::new(&setup, self.root(), self.tree, &files)?;
        if let Some(project) = &self.project {
            environment = environment.for_project(project);
        }
        Ok(Self { environment: Arc::new(environment), ..self.clone() })
    }

    /// A stand-in likewise, for trees that are to be built as `other` is.
    pub fn with_toolchain_of(&self, other: &Self) -> Self {
        Self { environment: other.environment.clone(), ..self.clone() }
    }
}
