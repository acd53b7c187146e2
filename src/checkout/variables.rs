//! The user's variables that shape a build. All others stay outside the sandbox.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

const PLAIN: &[&str] = &[
    "CARGO_BUILD_JOBS",
    "CARGO_BUILD_RUSTFLAGS",
    "CARGO_BUILD_TARGET",
    "CARGO_ENCODED_RUSTFLAGS",
    "CARGO_INCREMENTAL",
    "CPPFLAGS",
    "LDFLAGS",
    "MACOSX_DEPLOYMENT_TARGET",
    "RUSTC_BOOTSTRAP",
    "RUSTDOCFLAGS",
    "RUSTFLAGS",
    "RUST_MIN_STACK",
    "RUST_TEST_THREADS",
    "SQLX_OFFLINE",
    "SQLX_OFFLINE_DIR",
];

/// From here on, each may also be spelled for one target.
const FLAGS: &[&str] = &[
    "ARFLAGS",
    "BINDGEN_EXTRA_CLANG_ARGS",
    "CFLAGS",
    "CMAKE_GENERATOR",
    "CXXFLAGS",
    "CXXSTDLIB",
    "OPENSSL_LIBS",
    "OPENSSL_NO_VENDOR",
    "OPENSSL_STATIC",
];
const PROGRAMS: &[&str] = &[
    "AR",
    "CC",
    "CLANG_PATH",
    "CMAKE",
    "CXX",
    "LLVM_CONFIG_PATH",
    "PKG_CONFIG",
    "PROTOC",
    "RANLIB",
];
const FOLDERS: &[&str] = &[
    "LIBCLANG_PATH",
    "OPENSSL_INCLUDE_DIR",
    "OPENSSL_LIB_DIR",
    "PKG_CONFIG_PATH",
    "PROTOC_INCLUDE",
];
/// Beside its libraries and headers, such a folder may hold private keys.
const PREFIXES: &[&str] = &["OPENSSL_DIR"];

pub fn is_passed(name: &str) -> bool {
    let is_target_setting = name.starts_with("CARGO_TARGET_")
        && (name.ends_with("_RUSTFLAGS") || name.ends_with("_LINKER"));
    PLAIN.contains(&name)
        || name.starts_with("CARGO_PROFILE_")
        || is_target_setting
        || [FLAGS, PROGRAMS, FOLDERS, PREFIXES].iter().any(|names| is_among(name, names))
}

/// The programs that a variable names. `CC` may hold a wrapper, a compiler and flags.
pub fn programs(name: &str, value: &OsStr) -> Vec<PathBuf> {
    if !is_among(name, PROGRAMS) {
        return Vec::new();
    }
    let text = value.to_string_lossy();
    let words = text.split_whitespace().take_while(|word| !word.starts_with('-'));
    words.map(PathBuf::from).chain([value.into()]).collect()
}

/// The folders that a build reads because a variable names them.
pub fn folders(name: &str, value: &OsStr) -> Vec<PathBuf> {
    let folders = if is_among(name, FOLDERS) {
        std::env::split_paths(value).collect()
    } else if is_among(name, PREFIXES) {
        ["include", "lib", "lib64"].map(|part| Path::new(value).join(part)).into()
    } else {
        Vec::new()
    };
    // A folder that holds the user's home would open far more than a library.
    let holds_home = |folder: &Path| dirs::home_dir().is_some_and(|home| home.starts_with(folder));
    folders.into_iter().filter(|it| it.is_absolute() && it.exists() && !holds_home(it)).collect()
}

/// The `cc` crate reads `HOST_CC`, `TARGET_CC` and `CC_x86_64_unknown_linux_gnu`, and `openssl-sys`
/// puts the target first. `CC_TEST_REPORTER_ID` is a token, so the target must look like one.
fn is_among(name: &str, names: &[&str]) -> bool {
    let is_target = |text: &str| {
        text.starts_with(|first: char| first.is_ascii_lowercase())
            && text.contains(['-', '_'])
            && !text.contains(char::is_uppercase)
    };
    names.iter().any(|known| {
        let after = name.strip_prefix(known).and_then(|rest| rest.strip_prefix('_'));
        let before = name.strip_suffix(known).and_then(|rest| rest.strip_suffix('_'));
        name == *known
            || after.is_some_and(is_target)
            || before
                .is_some_and(|it| it == "HOST" || it == "TARGET" || known.starts_with("OPENSSL"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_for_one_target_passes_and_a_token_that_starts_alike_does_not() {
        for name in [
            "CC_aarch64-apple-darwin",
            "HOST_CFLAGS",
            "BINDGEN_EXTRA_CLANG_ARGS_x86_64_unknown_linux_gnu",
            "X86_64_UNKNOWN_LINUX_GNU_OPENSSL_LIB_DIR",
        ] {
            assert!(is_passed(name), "{name}");
        }
        for name in ["CC_TEST_REPORTER_ID", "AR_TOKEN", "MAIL_CC", "DATABASE_URL"] {
            assert!(!is_passed(name), "{name}");
        }
    }
}
