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
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>()).ok()
    };
    let text = match &bytes[..] {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => str::from_utf8(rest).ok().map(str::to_owned),
    };
    text.filter(|text| !text.contains('\0')).ok_or_else(|| {
        let is_text = |line: &&[u8]| str::from_utf8(line).is_ok() && !line.contains(&0);
        let line = bytes.split(|&byte| byte == b'\n').take_while(is_text).count() + 1;
        io::Error::other(format!(
            "line {line} is not UTF-8, nor UTF-16 with a byte order mark; save the file as UTF-8"
        ))
    })
}

pub(crate) fn too_large(max_bytes: usize) -> String {
    format!("it is over the limit of {} MiB", max_bytes >> 20)
}
