//! The help that follows a refusal names a setting that would lift it, or says that none does.

use step_engineer::sandbox::advice;

use super::probe::Arena;

fn help(arena: &Arena, attempt: &[&str]) -> String {
    advice(&arena.confined(attempt).account(), &arena.policy).unwrap()
}

#[test]
fn a_refused_file_names_its_setting() {
    let arena = Arena::new();
    assert!(help(&arena, &["read", &arena.path("outside/file")]).contains("sandbox.read"));
    assert!(help(&arena, &["write", &arena.path("source/file")]).contains("can write only in"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_refused_connection_names_the_cure_that_this_system_needs() {
    let service = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let help = help(&Arena::new(), &["tcp", &service.local_addr().unwrap().to_string()]);
    assert!(
        help.contains(if step_engineer::sandbox::has_namespaces() {
            "sandbox.network"
        } else {
            "sudo sysctl"
        }),
        "{help}"
    );
}

#[test]
fn the_faults_of_the_project_get_no_advice() {
    let arena = Arena::new();
    let missing = format!("{}: No such file or directory", arena.path("source/missing"));
    for output in ["assertion failed: left == right", &missing] {
        assert_eq!(advice(output, &arena.policy), None);
    }
}
