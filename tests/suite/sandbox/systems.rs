//! Acts out other Linux systems, each in a child process that is refused some system calls.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::{EXPECTED_VARIABLE, ordinary, probe};
use crate::support::Project;

#[derive(Clone, Copy)]
enum Lack {
    /// As in a container.
    Namespaces,
    /// As on Ubuntu 24.04, where a namespace can be made and gives no rights.
    Mounts,
    Landlock,
}

fn lacking<'a>(lacks: &[Lack], command: &'a mut Command) -> &'a mut Command {
    let new_user = libc::CLONE_NEWUSER as u64;
    let makes_one = SeccompCondition::new(
        0,
        SeccompCmpArgLen::Dword,
        SeccompCmpOp::MaskedEq(new_user),
        new_user,
    );
    let makes_one = SeccompRule::new(vec![makes_one.unwrap()]).unwrap();
    let rules = BTreeMap::from_iter(lacks.iter().map(|lack| match lack {
        Lack::Namespaces => (libc::SYS_clone, vec![makes_one.clone()]),
        Lack::Mounts => (libc::SYS_mount, Vec::new()),
        Lack::Landlock => (libc::SYS_landlock_create_ruleset, Vec::new()),
    }));
    let (refuse, architecture) =
        (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH.try_into().unwrap());
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refuse, architecture).unwrap();
    let filter: BpfProgram = filter.try_into().unwrap();
    // SAFETY: The closure only makes system calls.
    unsafe {
        command.pre_exec(move || {
            seccompiler::apply_filter(&filter).map_err(|_| std::io::Error::last_os_error())
        })
    }
}

/// As this user, and if that is root, as an ordinary one too.
fn contract_holds(lacks: &[Lack], expected: &str) {
    const NOBODY: u32 = 65534;
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
    let (suite, probe) = (folder.path().join("suite"), folder.path().join("probe"));
    for (from, to) in [(&std::env::current_exe().unwrap(), &suite), (&probe::PROBE, &probe)] {
        // Written by another process: a child that one of our threads forked meanwhile would
        // hold the file open for writing, and it could not be run.
        assert!(Command::new("install").arg(from).arg(to).status().unwrap().success());
    }
    let is_root = folder.path().metadata().unwrap().uid() == 0;
    for other_user in if is_root { vec![None, Some(NOBODY)] } else { vec![None] } {
        let mut command = Command::new(&suite);
        command.args(["sandbox::contract::", "sandbox::advice::"]).current_dir(folder.path());
        command
            .env(probe::PROBE_VARIABLE, &probe)
            .env(EXPECTED_VARIABLE, expected)
            .env("TMPDIR", folder.path());
        if let Some(user) = other_user {
            command.uid(user).gid(user);
        }
        let output = lacking(lacks, &mut command).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(
            output.status.success() && !report.contains(" 0 passed"),
            "as {other_user:?}: {report}"
        );
    }
}

#[test]
fn the_contract_holds_in_namespaces() {
    contract_holds(&[], "namespaces");
}

#[test]
fn the_contract_holds_in_namespaces_without_landlock() {
    contract_holds(&[Lack::Landlock], "namespaces and seccomp");
}

#[test]
fn the_contract_holds_without_namespaces() {
    contract_holds(&[Lack::Namespaces], "Landlock");
}

#[test]
fn doctor_names_what_is_missing_and_its_cure() {
    let project = Project::empty();
    let doctor = |lacks| project.finish(lacking(lacks, &mut project.command(&["doctor"])));
    doctor(&[Lack::Mounts])
        .exits(0)
        .says("without namespaces")
        .says("Missing loopback")
        .says("sudo sysctl");
    doctor(&[Lack::Namespaces, Lack::Landlock]).exits(101).says("neither user namespaces");
}

#[test]
fn without_namespaces_tests_still_have_the_tree_and_git() {
    let project = ordinary::project(ordinary::IN_THE_COPY);
    ordinary::all_pass(
        project.finish(lacking(&[Lack::Namespaces], &mut project.command(&["check"]))),
        4,
    );
}
