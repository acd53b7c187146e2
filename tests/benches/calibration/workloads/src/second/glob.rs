//! Matches paths against a wildcard pattern, with backtracking.

use crate::{scaled, trace};

pub fn count_matches(pattern: &[u8], paths: &[&str]) -> usize {
    trace();
    paths[..scaled(100)].iter().filter(|path| is_match(pattern, path.as_bytes())).count()
}

fn is_match(pattern: &[u8], path: &[u8]) -> bool {
    let mut in_pattern = 0;
    let mut in_path = 0;
    let mut last_star = None;
    while in_path < path.len() {
        match pattern.get(in_pattern) {
            Some(b'*') => {
                in_pattern += 1;
                last_star = Some((in_pattern, in_path));
            }
            Some(&byte) if byte == b'?' || byte == path[in_path] => {
                in_pattern += 1;
                in_path += 1;
            }
            _ => {
                let Some((after_star, tried)) = last_star else { return false };
                in_pattern = after_star;
                in_path = tried + 1;
                last_star = Some((after_star, in_path));
            }
        }
    }
    pattern[in_pattern..].iter().all(|&byte| byte == b'*')
}
