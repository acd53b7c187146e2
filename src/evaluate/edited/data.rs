//! Tells a benchmark's data from the library's, by the sources that name it.
//!
//! A file that is opened at run time has no owner that the compiler knows. If we took the library's
//! table for a benchmark's input, both sides would get the same table, and a slow-down would be
//! hidden. So every doubt leaves the file with the library.

use std::path::Path;

const BENCH_FOLDER: &str = "benches";
const OPENING_CALLS: &[&str] =
    &["fs::", "File::open", "OpenOptions", "read_dir", "read_to_string("];

pub fn is_in_bench_folder(path: &Path) -> bool {
    path.iter().any(|part| part == BENCH_FOLDER)
}

/// Whether `path` is only an input of benchmarks. The others are the source text of each.
pub fn is_input(path: &Path, benchmarks: &str, library: &str) -> bool {
    if names(library, path) {
        return false;
    }
    if is_in_bench_folder(path) {
        return true;
    }
    if !names(benchmarks, path) {
        return false;
    }
    // A benchmark may hand the path to the library.
    if opens_files(library) {
        return benchmarks.split(';').filter(|it| names(it, path)).all(opens_files);
    }
    opens_files(benchmarks)
}

/// Whether `code` names the file at `path`, or a folder above it.
pub fn names(code: &str, path: &Path) -> bool {
    let mut folders = path.parent().into_iter().flatten();
    names_file(code, path) || folders.any(|folder| names_folder(code, &folder.to_string_lossy()))
}

fn names_file(code: &str, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    ['"', '/'].iter().any(|before| code.contains(&format!("{before}{name}\"")))
}

/// As the end of a path, or right above a name that is filled in.
fn names_folder(code: &str, name: &str) -> bool {
    let pattern = format!(r#"["/]{}(/?"|/[\w.-]*[{{*])"#, regex::escape(name));
    regex::Regex::new(&pattern).is_ok_and(|pattern| pattern.is_match(code))
}

fn opens_files(code: &str) -> bool {
    OPENING_CALLS.iter().any(|call| code.contains(call))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_the_library_may_read_is_no_input() {
        let (reads, hands_over) = (r#"fs::read("data/a.txt");"#, r#"load("data/a.txt"); fs::x();"#);
        let generic = "File::open(path)";
        for (path, benchmarks, library, expected) in [
            ("data/a.txt", reads, "", true),
            ("data/a.txt", reads, generic, true),
            ("data/a.txt", r#"fs::read_dir("data");"#, "", true),
            ("benches/in/a.txt", "", generic, true),
            ("data/a.txt", hands_over, generic, false),
            ("data/a.txt", r#"load("data/a.txt");"#, "", false),
            ("data/a.txt", reads, reads, false),
            ("data/a.txt", reads, r#"format!("data/{name}.txt")"#, false),
            ("benches/in/a1.txt", "", r#"format!("benches/in/a{n}.txt")"#, false),
            ("data/b.txt", reads, "", false),
            ("benches/in/a.txt", reads, r#"root.join("a.txt")"#, false),
        ] {
            let found = is_input(Path::new(path), benchmarks, library);
            assert_eq!(found, expected, "{path}: {benchmarks} beside {library}");
        }
    }
}
