//! Memory figures from the operating system.

#[cfg(target_os = "linux")]
pub use platform::resident_bytes;
pub use platform::{group_resident_bytes, peak_bytes, peak_bytes_so_far};

fn page_bytes() -> u64 {
    rustix::param::page_size() as u64
}

pub fn physical_memory() -> u64 {
    // SAFETY: `sysconf` takes no pointers.
    page_bytes() * unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) } as u64
}

#[cfg(target_os = "linux")]
mod platform {
    use std::path::Path;

    use fs_err as fs;

    pub fn group_resident_bytes(group: i32) -> u64 {
        resident_bytes(Path::new("/proc"), |_, of_group| of_group == group)
    }

    /// Of the processes in the folder `proc` that `counts` picks, by their id and their group.
    pub fn resident_bytes(proc: &Path, counts: impl Fn(i32, i32) -> bool) -> u64 {
        let resident_pages = |entry: fs::DirEntry| {
            let id = entry.file_name().to_str()?.parse().ok()?;
            let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
            let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
            counts(id, fields.get(2)?.parse().ok()?).then(|| fields.get(21)?.parse::<u64>().ok())?
        };
        let processes = fs::read_dir(proc).into_iter().flatten().flatten();
        processes.filter_map(resident_pages).sum::<u64>() * super::page_bytes()
    }

    fn status_bytes(process: &str, field: &str) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        let kib = status.lines().find_map(|line| line.strip_prefix(field))?;
        Some(kib.trim().strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
    }

    pub fn peak_bytes_so_far(process: i32) -> Option<u64> {
        status_bytes(&process.to_string(), "VmHWM:")
    }

    /// Linux starts a child's peak at the size of its parent's heap. A figure that small says
    /// nothing, so the peak that was seen while the child ran stands in for it. If none was seen,
    /// the figure is only an upper bound, and the flag says so.
    pub fn peak_bytes(usage: &libc::rusage, seen: Option<u64>) -> (u64, bool) {
        let reported = (usage.ru_maxrss as u64) << 10;
        // Before it starts its program, the child also touches some megabytes of our code.
        let is_hidden = reported <= status_bytes("self", "RssAnon:").unwrap_or(0) + (8 << 20);
        seen.filter(|_| is_hidden).map_or((reported, is_hidden), |seen| (seen, false))
    }
}

#[cfg(target_os = "macos")]
mod platform {
    use std::mem::{size_of_val, zeroed};

    pub fn group_resident_bytes(group: i32) -> u64 {
        let mut members = [0 as libc::pid_t; 4096];
        // SAFETY: The buffer is as large as the size that is passed.
        unsafe {
            libc::proc_listpgrppids(
                group,
                members.as_mut_ptr().cast(),
                size_of_val(&members) as i32,
            )
        };
        members
            .iter()
            .take_while(|&&member| member != 0)
            .filter_map(|&member| footprint(member))
            .sum()
    }

    fn footprint(process: i32) -> Option<u64> {
        // SAFETY: The struct is plain numbers, and it is the one that this flavour fills.
        unsafe {
            let mut usage: libc::rusage_info_v2 = zeroed();
            let status =
                libc::proc_pid_rusage(process, libc::RUSAGE_INFO_V2, (&raw mut usage).cast());
            (status == 0).then_some(usage.ri_phys_footprint)
        }
    }

    pub fn peak_bytes_so_far(_process: i32) -> Option<u64> {
        None
    }

    pub fn peak_bytes(usage: &libc::rusage, _seen: Option<u64>) -> (u64, bool) {
        (usage.ru_maxrss as u64, false)
    }
}
