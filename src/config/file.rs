//! Reads a text file as an editor may have saved it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Takes UTF-8, and UTF-16 with a byte order mark. The text is without that mark.
pub(crate) fn read_text(path: &Path, max_bytes: usize) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > max_bytes {
        return Err(io::Error::other(too_large(max_bytes)));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    match text.find(|symbol| symbol == '\0' || (is_malformed && symbol == char::REPLACEMENT_CHARACTER)) {
        None => Ok(text.into_owned()),
        Some(at) => Err(io::Error::other(format!(
            "line {} is not UTF-8, nor UTF-16 with a byte order mark; save the file as UTF-8",
            text[..at].matches('\n').count() + 1
        ))),
    }
}

pub(crate) fn too_large(max_bytes: usize) -> String {
    format!("it is over the limit of {} MiB", max_bytes >> 20)
}
