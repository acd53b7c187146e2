//! Runs in the sandbox for `doctor`. It tries what project code must not be able to do, and what
//! ordinary tests need, and prints a status and a subject for each.

use std::io::ErrorKind::{NotFound, PermissionDenied, ReadOnlyFilesystem};
use std::os::unix::net::{UnixListener, UnixStream};
use std::{env, fs, io, net};

fn refused<T>(what: &str, outcome: io::Result<T>) {
    let kind = outcome.err().map(|error| error.kind());
    assert!(
        matches!(kind, Some(NotFound | PermissionDenied | ReadOnlyFilesystem)),
        "was not refused {what}"
    );
    println!("Refused {what}");
}

fn wanted<T>(what: &str, outcome: io::Result<T>) {
    println!("{} {what}", if outcome.is_ok() { "Allowed" } else { "Missing" });
}

fn loopback() -> io::Result<net::TcpStream> {
    let listener = net::TcpListener::bind("127.0.0.1:0")?;
    net::TcpStream::connect(("localhost", listener.local_addr()?.port()))
}

fn unix_socket() -> io::Result<UnixStream> {
    let path = env::temp_dir().join("socket");
    let _listener = UnixListener::bind(&path)?;
    UnixStream::connect(path)
}

fn main() {
    let secret = env::args().nth(1).expect("the path of a planted file");
    fs::write(env::temp_dir().join("allowed"), "").expect("the temporary folder can be written");
    fs::read("main.rs").expect("the project's copy can be read");
    refused("a read outside the project", fs::read(&secret));
    refused("a write outside the project", fs::OpenOptions::new().write(true).open(&secret));
    wanted("a write in the project's copy", fs::write("written", ""));
    wanted("a write in /tmp", fs::write("/tmp/step-engineer-doctor", ""));
    wanted("loopback", loopback());
    wanted("a Unix socket", unix_socket());
    wanted("a terminal", fs::OpenOptions::new().read(true).write(true).open("/dev/ptmx"));
}
