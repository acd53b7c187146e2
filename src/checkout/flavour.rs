//! What a build adds to the project's own packages.
//!
//! Each flavour is a workspace wrapper. Cargo keeps the builds of such a wrapper apart from the
//! plain ones, and shares the dependencies between them.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Environment, shim};
use crate::sandbox::Policy;

#[derive(Clone, Debug)]
pub enum Flavour {
    Plain,
    /// Programs count what they execute, and leave their counts in this folder.
    Coverage(PathBuf),
    /// For a profile.
    LineTables,
    /// For a probe, which calls the project with any arguments. It gets no network, whatever the job grants.
    Probing,
}

impl Flavour {
    /// The policy that every command of this flavour starts from.
    pub(super) fn policy(&self, environment: &Environment) -> Result<Policy> {
        let through = |wrapper: &str| {
            let mut policy = environment.policy.clone();
            let wrapper = environment.tools.join(wrapper);
            policy.env.insert("RUSTC_WORKSPACE_WRAPPER".to_owned(), wrapper.into());
            policy
        };
        match self {
            Self::Plain => Ok(environment.policy.clone()),
            Self::Probing => Ok(Policy { network: false, ..environment.policy.clone() }),
            Self::LineTables => Ok(through(shim::WITH_LINES)),
            Self::Coverage(counts) => counting(through(shim::INSTRUMENT), environment, counts),
        }
    }
}

fn counting(mut policy: Policy, environment: &Environment, counts: &Path) -> Result<Policy> {
    policy.write.push(counts.to_owned());
    let variables = &mut policy.env;
    // The processes of one program merge their counts into one file.
    variables.insert("LLVM_PROFILE_FILE".to_owned(), counts.join("%m.profraw").into());

    // The runner is found on PATH, because cargo would split a path at its spaces.
    let target = environment.triple()?.to_uppercase().replace(['-', '.'], "_");
    variables.insert(format!("CARGO_TARGET_{target}_RUNNER"), shim::KEEP_DOCTEST.into());
    let path = variables.entry("PATH".to_owned()).or_default();
    path.extend([":".as_ref(), environment.tools.as_os_str()]);

    // The second adds to cargo's settings, and the first would hide both.
    let flags = if variables.contains_key("RUSTDOCFLAGS") {
        "RUSTDOCFLAGS"
    } else {
        "CARGO_BUILD_RUSTDOCFLAGS"
    };
    variables.entry(flags.to_owned()).or_default().push(" -Cinstrument-coverage -Cstrip=debuginfo");
    Ok(policy)
}
