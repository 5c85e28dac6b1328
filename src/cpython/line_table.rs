//! Finds an instruction's line in a code object's table. `PyCode_Addr2Line` does too, but may need the GIL.

#[derive(Clone, Copy)]
pub enum Format {
    /// 3.9: pairs of a step in bytes, and the step in lines that follows it.
    Increments,
    /// 3.10: pairs of a length in bytes, and the step to the line of those bytes.
    Ranges,
    /// From 3.11: entries of varying length, which also hold columns.
    Locations,
}

/// In [`Format::Ranges`], the step of bytes that have no line.
const NO_LINE: i8 = i8::MIN;

impl Format {
    /// `offset` is in bytes. `None` if the instruction has no line, or is not in the table.
    pub fn line_at(self, table: &[u8], first_line: i32, offset: i32) -> Option<u32> {
        let (mut line, mut end, offset) = (i64::from(first_line), 0, i64::from(offset));
        let pairs = table.chunks_exact(2).map(|pair| (i64::from(pair[0]), pair[1] as i8));
        // Each range's length in bytes, and the step to its line.
        let mut find = |ranges: &mut dyn Iterator<Item = (i64, Option<i64>)>| {
            for (length, step) in ranges {
                end += length;
                line += step.unwrap_or(0);
                if end > offset {
                    return step.and(u32::try_from(line).ok());
                }
            }
            None
        };
        match self {
            _ if offset < 0 => None,
            Self::Increments => {
                let lengths = pairs.clone().map(|(length, _)| length).chain([i64::from(i32::MAX)]);
                find(&mut lengths.zip([0].into_iter().chain(pairs.map(|(_, step)| step.into())).map(Some)))
            }
            Self::Ranges => {
                find(&mut pairs.map(|(length, step)| (length, (step != NO_LINE).then_some(step.into()))))
            }
            Self::Locations => find(&mut table.chunk_by(|_, next| next & 0x80 == 0).map(location)),
        }
    }
}

/// The first byte of an entry, the only one with its high bit set, holds a kind and a count of instructions.
fn location(entry: &[u8]) -> (i64, Option<i64>) {
    let step = match entry[0] >> 3 & 0xf {
        15 => None,
        13 | 14 => Some(signed_varint(&entry[1..])),
        kind @ 10..=12 => Some(i64::from(kind - 10)),
        _ => Some(0),
    };
    (2 * (i64::from(entry[0] & 7) + 1), step)
}

/// Six bits to a byte, low bits first, and the seventh says that more follow. The lowest bit is the sign.
fn signed_varint(bytes: &[u8]) -> i64 {
    let length = bytes.iter().position(|byte| byte & 0x40 == 0).map_or(0, |last| last + 1);
    let value = bytes[..length.min(6)].iter().rfold(0, |value, byte| value << 6 | i64::from(byte & 0x3f));
    if value & 1 == 0 { value >> 1 } else { -(value >> 1) }
}
