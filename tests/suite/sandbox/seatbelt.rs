//! The structure of the generated Seatbelt profile. Only macOS can say whether it compiles.

use std::collections::BTreeSet;
use std::fs;

use regex::Regex;
use step_engineer::sandbox::Policy;
use step_engineer::sandbox::seatbelt::Profile;

/// The top-level forms, each on one line. Panics on unbalanced brackets or stray text.
fn forms(profile: &Profile) -> Vec<String> {
    let code = profile.text.lines().filter(|line| !line.starts_with(';'));
    let code = code.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
    let (mut forms, mut depth, mut quoted, mut start) = (Vec::new(), 0u32, false, 0);
    for (at, character) in code.char_indices() {
        match character {
            '"' => quoted = !quoted,
            _ if quoted => {}
            '(' => (start, depth) = (if depth == 0 { at } else { start }, depth + 1),
            ')' => {
                depth = depth.checked_sub(1).expect("a bracket closes nothing");
                forms.extend((depth == 0).then(|| code[start..=at].to_owned()));
            }
            _ => assert!(depth > 0 || character == ' ', "stray text: {}", &code[at..]),
        }
    }
    assert_eq!((depth, quoted), (0, false));
    forms
}

#[test]
fn everything_is_denied_first_and_the_known_holes_are_closed_last() {
    let forms = forms(&Profile::new(&Policy { network: true, ..Policy::default() }));
    assert_eq!(forms[..2], ["(version 1)", "(deny default)"]);
    assert!(
        forms[2..].iter().all(|form| form.starts_with("(allow ") || form.starts_with("(deny "))
    );
    let last_grant =
        forms.iter().rposition(|form| form.contains("(param") || form.contains("network"));
    for hole in ["(deny process-info*)", "procargs", "xpc-service", "system-fcntl", "SYS_setsid"] {
        assert!(forms.iter().position(|form| form.contains(hole)) > last_grant, "{hole}");
    }
    for forbidden in ["(allow default", "(allow mach-lookup)", "(allow file-read*)", "ecurity"] {
        assert!(forms.iter().all(|form| !form.contains(forbidden)), "{forbidden}");
    }
}

#[test]
fn paths_are_resolved_parameters_and_only_writable_ones_are_writable() {
    let root = tempfile::tempdir().unwrap();
    let hostile = root.path().canonicalize().unwrap().join("\")) (allow default) ;");
    let (link, file) = (root.path().join("link"), root.path().join("file"));
    fs::create_dir(&hostile).unwrap();
    fs::write(&file, "").unwrap();
    std::os::unix::fs::symlink(&hostile, &link).unwrap();
    let profile =
        Profile::new(&Policy { read: vec![file], write: vec![link], ..Policy::default() });
    assert!(!profile.text.contains("allow default"));

    let parameter = Regex::new(r#"\(param "(\w+)"\)"#).unwrap();
    let used: BTreeSet<_> =
        parameter.captures_iter(&profile.text).map(|found| found[1].to_owned()).collect();
    assert_eq!(used, profile.parameters.iter().map(|(name, _)| name.clone()).collect());
    let (name, _) = profile.parameters.iter().find(|(_, path)| *path == hostile).unwrap();
    let writes: Vec<_> =
        forms(&profile).into_iter().filter(|form| form.contains("file-write*")).collect();
    assert_eq!(writes.len(), 1);
    let keeps_root = format!("(deny file-write-unlink (require-all (literal (param \"{name}\"))");
    assert!(profile.text.find(&keeps_root) > profile.text.rfind("(allow file-write*"));
    assert!(writes[0].ends_with(&format!("(subpath (param \"{name}\")))")), "{writes:?}");
}

#[test]
fn only_loopback_is_reached_unless_the_network_is_granted() {
    let rules = |network| {
        let policy = Policy { network, write: vec![std::env::temp_dir()], ..Policy::default() };
        let forms = forms(&Profile::new(&policy)).into_iter();
        forms.filter(|form| form.starts_with("(allow network")).collect::<Vec<_>>()
    };
    assert!(rules(true).iter().any(|rule| rule.contains(r#"(remote ip "*:*")"#)));
    let granted = rules(false);
    assert!(granted.iter().any(|rule| rule.contains("network-outbound")));
    let narrow = [
        "network-bind (local ip",
        "localhost:",
        "(require-not (remote ip))",
        "unix-socket (subpath",
    ];
    for rule in &granted {
        assert!(narrow.iter().any(|filter| rule.contains(filter)), "{rule}");
    }
    assert_eq!(granted.iter().filter(|rule| rule.contains("unix-socket")).count(), 2);
}
