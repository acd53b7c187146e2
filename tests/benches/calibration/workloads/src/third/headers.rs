//! Parses and normalizes a request's headers into an owned map, with many short-lived strings.

use std::collections::BTreeMap;

use crate::{scaled, trace};

pub fn parse_requests(requests: &[String]) -> usize {
    trace();
    requests[..scaled(20)].iter().map(|request| parse(request).len()).sum()
}

fn parse(request: &str) -> BTreeMap<String, Vec<String>> {
    let mut headers = BTreeMap::<_, Vec<_>>::new();
    for (name, values) in request.lines().filter_map(|line| line.split_once(':')) {
        let values = values.split(',').map(|value| value.trim().to_owned());
        headers.entry(name.to_ascii_lowercase()).or_default().extend(values);
    }
    headers
}
