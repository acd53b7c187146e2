//! The macOS sandbox: a Seatbelt profile for `sandbox-exec`. It compiles everywhere, so that
//! the profile's structure can be tested on Linux.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::Policy;
use crate::process::Launch;

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

// Rules for one granted `PATH`.
const READ: &str = "(allow file-read* file-map-executable PATH)\n";
const WRITE: &str = "(allow file-write* PATH)\n";
const SOCKETS: &str = "(allow network-bind (local unix-socket PATH))\n\
                       (allow network-outbound (remote unix-socket PATH))\n";
/// A `subpath` includes the folder itself, which a command could replace with a link.
const KEEP_ROOT: &str = "(deny file-write-unlink (require-all PATH (vnode-type DIRECTORY)))\n";

/// There are none to be had.
pub const NAMESPACES_CURE: &str = "";

pub const SYSTEM_READS: &[&str] = &[
    "/System/Library",
    "/System/Volumes/Preboot",
    "/System/Cryptexes",
    "/usr",
    "/bin",
    "/sbin",
    "/opt/homebrew",
    "/nix/store",
    "/Library/Apple",
    "/Library/Developer",
    "/Library/Frameworks",
    "/Library/Preferences/com.apple.dt.Xcode.plist",
    "/private/etc",
    "/private/var/select",
    "/private/var/db/timezone",
    "/private/var/db/dyld",
    "/private/var/db/xcode_select_link",
];

/// A profile, and the paths that its parameters stand for. Paths never enter the text, so they need no escaping.
pub struct Profile {
    pub text: String,
    pub parameters: Vec<(String, PathBuf)>,
}

impl Profile {
    pub fn new(policy: &Policy) -> Self {
        let mut profile = Self {
            text: include_str!("../../templates/seatbelt/allow.sb").to_owned(),
            parameters: Vec::new(),
        };
        for path in
            SYSTEM_READS.iter().map(Path::new).chain(policy.read.iter().map(PathBuf::as_path))
        {
            profile.allow(path, &[READ]);
        }
        let writable =
            policy.write.iter().filter_map(|path| profile.allow(path, &[READ, WRITE, SOCKETS]));
        let roots = Vec::from_iter(writable);
        profile.text.push_str(include_str!("../../templates/seatbelt/loopback.sb"));
        if policy.network {
            profile.text.push_str(include_str!("../../templates/seatbelt/network.sb"));
        }
        // The last matching rule wins.
        for name in roots {
            profile.text += &KEEP_ROOT.replace("PATH", &format!("(literal (param \"{name}\"))"));
        }
        profile.text.push_str(include_str!("../../templates/seatbelt/deny.sb"));
        profile
    }

    /// Gives the name of the parameter, if `path` exists.
    fn allow(&mut self, path: &Path, rules: &[&str]) -> Option<String> {
        // Rules match resolved paths.
        let path = path.canonicalize().ok()?;
        let name = format!("PATH_{}", self.parameters.len());
        let filter = if path.is_dir() { "subpath" } else { "literal" };
        let filter = format!("({filter} (param \"{name}\"))");
        self.text.extend(rules.iter().map(|rule| rule.replace("PATH", &filter)));
        self.parameters.push((name.clone(), path));
        Some(name)
    }
}

pub fn has_namespaces() -> bool {
    false
}

pub fn probe() -> Result<String> {
    let output = confine(&Policy::default(), Path::new("/usr/bin/true"))?.output();
    let output = output.with_context(|| {
        format!("project code runs only in a sandbox, and {SANDBOX_EXEC} is missing")
    })?;
    ensure!(
        output.status.success(),
        "project code runs only in a sandbox, and {SANDBOX_EXEC} failed: {}\n\
         Sandboxes do not nest, so run this command outside any other sandbox",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok("Seatbelt".to_owned())
}

pub fn confine(policy: &Policy, program: &Path) -> Result<Launch> {
    let profile = Profile::new(policy);
    let mut command = Command::new(SANDBOX_EXEC);
    command.env_clear().envs(&policy.env).arg("-p").arg(&profile.text);
    for (name, path) in &profile.parameters {
        command.arg(assignment(&format!("-D{name}"), path.as_os_str()));
    }
    command.arg("--");
    // System Integrity Protection strips these on the way through `sandbox-exec`.
    let loader: Vec<_> = policy.env.iter().filter(|(name, _)| name.starts_with("DYLD_")).collect();
    if !loader.is_empty() {
        command
            .arg("/usr/bin/env")
            .args(loader.into_iter().map(|(name, value)| assignment(name, value)));
    }
    command.arg(program);
    Ok(command.into())
}

fn assignment(name: &str, value: &std::ffi::OsStr) -> OsString {
    let mut assignment = OsString::from(format!("{name}="));
    assignment.push(value);
    assignment
}
