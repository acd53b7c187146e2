//! Runs in the sandbox for `doctor`, and tries what project code must not be able to do.

use std::io::ErrorKind;
use std::{env, fs, io, net};

fn refused<T>(what: &str, outcome: io::Result<T>) {
    assert_eq!(
        outcome.err().map(|error| error.kind()),
        Some(ErrorKind::PermissionDenied),
        "was not refused {what}"
    );
    println!("{what}");
}

fn main() {
    let secret = env::args().nth(1).expect("the path of a planted file");
    fs::write(env::temp_dir().join("allowed"), "").expect("the scratch folder can be written");
    fs::read("main.rs").expect("the project's copy can be read");
    refused("a read outside the project", fs::read(&secret));
    refused("a write outside the project", fs::write(&secret, ""));
    refused("a write to the project's copy", fs::write("main.rs", ""));
    refused("a socket", net::TcpListener::bind("127.0.0.1:0"));
}
