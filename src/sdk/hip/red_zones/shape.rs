//! The size that an allocating call asks for, and the same with room for the zones.

use crate::event::RED_ZONE_BYTES as ZONE;
use crate::hip::MAX_WORDS;

/// How a call gives its size. Each writes its pointer through its first word.
#[derive(Clone, Copy)]
pub enum Shape {
    Linear,
    /// Linear too. HIP waits for every blocking fill of it.
    FineGrained,
    /// A place for the pitch, then a width and a height.
    Rows,
    /// A `hipExtent` on the stack. The pitch follows the pointer.
    Slices,
}

impl Shape {
    /// The word of the outermost dimension, and its value with room for two zones. None if it is empty or overflows.
    pub fn padded(self, words: &[u64; MAX_WORDS]) -> Option<(usize, u64)> {
        let (outermost, unit) = match self {
            Self::Linear | Self::FineGrained => (1, 1),
            Self::Rows => (3, words[2]),
            Self::Slices => (8, words[6].checked_mul(words[7])?),
        };
        let unit = Some(unit).filter(|&unit| unit > 0 && words[outermost] > 0)?;
        Some((outermost, words[outermost].checked_add((2 * ZONE).div_ceil(unit))?))
    }

    /// What the program asked for, and the pitch that HIP chose.
    ///
    /// # Safety
    /// The call has succeeded.
    pub unsafe fn bytes_and_pitch(self, words: &[u64; MAX_WORDS]) -> (u64, Option<u64>) {
        let (place, rows) = match self {
            Self::Linear | Self::FineGrained => return (words[1], None),
            Self::Rows => (words[1], words[3]),
            Self::Slices => (words[0] + 8, words[7] * words[8]),
        };
        // SAFETY: HIP has just written the pitch there.
        let pitch = unsafe { (place as *const u64).read_unaligned() };
        (pitch * rows, Some(pitch))
    }
}
