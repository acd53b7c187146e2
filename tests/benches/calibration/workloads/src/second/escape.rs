//! Escapes HTML, copying the plain stretches whole.

use crate::{scaled, trace};

pub fn html(text: &[u8], escaped: &mut Vec<u8>) {
    trace();
    escaped.clear();
    let text = &text[..scaled(1600)];
    let mut copied = 0;
    for (position, byte) in text.iter().enumerate() {
        let entity: &[u8] = match byte {
            b'<' => b"&lt;",
            b'>' => b"&gt;",
            b'&' => b"&amp;",
            b'"' => b"&quot;",
            _ => continue,
        };
        escaped.extend_from_slice(&text[copied..position]);
        escaped.extend_from_slice(entity);
        copied = position + 1;
    }
    escaped.extend_from_slice(&text[copied..]);
}
