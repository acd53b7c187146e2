//! Tells, without looking at each file, that nothing was written in some folders.
//!
//! A comparison starts hundreds of benchmark processes. Nearly all write nothing, and a look through
//! a large tree and its builds after each would take longer than they do.

pub use platform::WriteWatch;

#[cfg(target_os = "linux")]
mod platform {
    use std::os::fd::OwnedFd;
    use std::path::Path;

    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
    use rustix::io::{ioctl_fionread, read};

    #[derive(Default)]
    pub struct WriteWatch {
        events: Option<OwnedFd>,
        /// False past the system's limit on watches.
        sees_all: bool,
    }

    impl WriteWatch {
        /// Watches every folder that is now under `roots`, and forgets earlier writes.
        pub fn start(&mut self, roots: &[&Path]) {
            if self.events.is_none() {
                self.events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
            }
            let Some(events) = &self.events else { return };
            // A write through a mapping shows only as a file that is closed.
            let writes = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
            let kinds = writes | WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
            let is_watched = |entry: walkdir::DirEntry| {
                !entry.file_type().is_dir()
                    || inotify::add_watch(events, entry.path(), kinds).is_ok()
            };
            self.sees_all =
                roots.iter().flat_map(walkdir::WalkDir::new).all(|it| it.is_ok_and(is_watched));
            while read(events, &mut [0; 1 << 14]).is_ok() {}
        }

        pub fn is_quiet(&self) -> bool {
            self.sees_all && self.events.as_ref().is_some_and(|it| ioctl_fionread(it) == Ok(0))
        }
    }
}

/// FSEvents reports a write some time later, so it cannot vouch for a command that has just ended.
#[cfg(target_os = "macos")]
mod platform {
    #[derive(Default)]
    pub struct WriteWatch {}

    impl WriteWatch {
        pub fn start(&mut self, _roots: &[&std::path::Path]) {}

        pub fn is_quiet(&self) -> bool {
            false
        }
    }
}
