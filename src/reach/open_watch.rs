//! Sees whether anything opens a file or lists a folder. Access times would not do for a build's
//! files: resetting one marks the file as written by project code, and it would be swept away.

use std::path::PathBuf;

pub struct OpenWatch {
    /// `None` once something was opened, and where that cannot be seen.
    events: Option<system::Events>,
    is_empty: bool,
}

impl OpenWatch {
    pub fn start(paths: &[PathBuf]) -> Self {
        let is_empty = paths.is_empty();
        Self { events: if is_empty { None } else { system::watch(paths) }, is_empty }
    }

    pub fn may_have_seen_a_use(&mut self) -> bool {
        self.events.take_if(|events| system::shows_a_use(events));
        !self.is_empty && self.events.is_none()
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::mem::MaybeUninit;
    use std::path::PathBuf;

    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

    pub type Events = std::os::fd::OwnedFd;

    pub fn watch(paths: &[PathBuf]) -> Option<Events> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        for path in paths {
            let kind = if path.is_dir() { WatchFlags::ACCESS } else { WatchFlags::OPEN };
            inotify::add_watch(&events, path, kind).ok()?;
        }
        Some(events)
    }

    pub fn shows_a_use(events: &Events) -> bool {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(events, &mut buffer);
        loop {
            match reader.next() {
                // An event with a name is about something inside a watched folder.
                Ok(event) if event.file_name().is_some() => {}
                Ok(_) => return true,
                Err(error) => return error != rustix::io::Errno::AGAIN,
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub enum Events {}

    pub fn watch(_: &[std::path::PathBuf]) -> Option<Events> {
        None
    }

    pub fn shows_a_use(events: &Events) -> bool {
        match *events {}
    }
}
