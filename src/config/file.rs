//! Reads a text file as an editor may have saved it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// Takes UTF-8 and UTF-16, with or without a byte order mark.
pub(crate) fn read_text(path: &Path, max_bytes: usize) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > max_bytes {
        return Err(io::Error::other(too_large(max_bytes)));
    }
    decode(&bytes).map_err(io::Error::other)
}

pub(crate) fn too_large(max_bytes: usize) -> String {
    format!("it is over the limit of {} MiB", max_bytes >> 20)
}

fn decode(bytes: &[u8]) -> Result<String, String> {
    // TOML starts with an ASCII character, so in UTF-16 one of the first two bytes is 0.
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or(match bytes {
        [1..=255, 0, ..] => (UTF_16LE, 0),
        [0, 1..=255, ..] => (UTF_16BE, 0),
        _ => (UTF_8, 0),
    });
    let (text, is_damaged) = encoding.decode_without_bom_handling(&bytes[mark..]);
    if is_damaged {
        let sound = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        let line = sound.matches('\n').count() + 1;
        return Err(format!("line {line} is not valid {}; save the file as UTF-8", encoding.name()));
    }
    Ok(text.into_owned())
}
