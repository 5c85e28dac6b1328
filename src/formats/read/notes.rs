//! The notes that the guard's own exports carry beside rocprofv3's rows.

use super::error::{InputError, Result};
use super::input::{Input, Progress};
use super::limits::MAX_NOTES_BYTES;
use crate::formats::export::notes::Notes;

pub fn parse(text: &[u8]) -> Result<Notes> {
    serde_json::from_slice(text)
        .map_err(|error| InputError::new(format!("the guard's notes are damaged: {error}")))
}

pub fn read_file(input: &Input) -> Result<Notes> {
    let read = || {
        let progress = Progress::silent();
        let mut buffer = input.open(&progress)?;
        buffer.limit = MAX_NOTES_BYTES;
        while !buffer.is_last() {
            buffer.extend()?;
        }
        parse(buffer.rest())
    };
    read().map_err(|error| error.in_file(&input.path))
}
