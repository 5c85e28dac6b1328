//! Where each supported version of CPython keeps the fields that a stack is read from. Offsets are in bytes.

use std::ffi::c_void;

use super::line_table::Format;

/// How a frame says which instruction it is at.
#[derive(Clone, Copy)]
pub enum Instruction {
    /// An `int` that counts units of this many bytes.
    Index { unit: i32 },
    /// A pointer into the bytecode, which starts at this offset in the code object.
    Pointer { bytecode: usize },
    /// A pointer into one of the copies that a free-threaded build makes for its threads.
    PointerIntoCopy { code_copies: usize, frame_copy_index: usize },
}

#[derive(Clone, Copy)]
pub struct Layout {
    /// `ob_type`. The fields of every object follow it.
    pub object_type: usize,
    pub thread_frame: usize,
    /// `c_profilefunc`, for the versions that have no `sys.monitoring`.
    pub thread_profile: Option<usize>,
    /// In 3.11 and 3.12 the thread points to a `_PyCFrame`, which has the frame at this offset.
    pub c_frame_frame: Option<usize>,
    pub frame_caller: usize,
    pub frame_code: usize,
    pub frame_instruction: usize,
    /// From 3.12, where the interpreter also has frames of its own.
    pub frame_owner: Option<usize>,
    /// `is_entry`, which only 3.11 has.
    pub frame_is_entry: Option<usize>,
    pub instruction: Instruction,
    pub code_file: usize,
    pub code_name: usize,
    pub code_first_line: usize,
    pub code_line_table: usize,
    pub line_format: Format,
}

const V3_9: Layout = Layout {
    object_type: 8,
    thread_frame: 24,
    thread_profile: Some(56),
    c_frame_frame: None,
    frame_caller: 24,
    frame_code: 32,
    frame_instruction: 104,
    frame_owner: None,
    frame_is_entry: None,
    instruction: Instruction::Index { unit: 1 },
    code_file: 104,
    code_name: 112,
    code_first_line: 40,
    code_line_table: 120,
    line_format: Format::Increments,
};

const V3_10: Layout = Layout {
    frame_instruction: 96,
    instruction: Instruction::Index { unit: 2 },
    line_format: Format::Ranges,
    ..V3_9
};

const V3_11: Layout = Layout {
    object_type: 8,
    thread_frame: 56,
    thread_profile: Some(64),
    c_frame_frame: Some(8),
    frame_caller: 48,
    frame_code: 32,
    frame_instruction: 56,
    frame_owner: None,
    frame_is_entry: Some(68),
    instruction: Instruction::Pointer { bytecode: 184 },
    code_file: 112,
    code_name: 120,
    code_first_line: 72,
    code_line_table: 136,
    line_format: Format::Locations,
};

const V3_12: Layout = Layout {
    thread_profile: None,
    c_frame_frame: Some(0),
    frame_caller: 8,
    frame_code: 0,
    frame_owner: Some(70),
    frame_is_entry: None,
    instruction: Instruction::Pointer { bytecode: 192 },
    code_first_line: 68,
    ..V3_11
};

/// `_Py_DebugOffsets` is a table of words whose order changes with each minor version. These are the places of
/// the entries that the guard reads: `thread_state.current_frame`, `interpreter_frame.previous`,
/// `code_object.filename` and `pyobject.ob_type`. Its other entries are at fixed distances from them.
struct Places {
    thread: usize,
    frame: usize,
    code: usize,
    object: usize,
}

const COOKIE: [u8; 8] = *b"xdebugpy";
const IS_FREE_THREADED: usize = 2;

impl Layout {
    /// `None` for a version that is not known. An alpha or beta may differ from its release, and is not known.
    ///
    /// # Safety
    /// `runtime` is the `_PyRuntime` of the CPython whose `Py_GetVersion` gave `version`.
    pub unsafe fn of(version: &str, runtime: *const c_void) -> Option<Self> {
        let number = version.split(' ').next().filter(|number| !number.contains(['a', 'b']))?;
        let minor: u32 = number.strip_prefix("3.")?.split('.').next()?.parse().ok()?;
        let places = match minor {
            _ if size_of::<usize>() != 8 => return None,
            9 => return Some(V3_9),
            10 => return Some(V3_10),
            11 => return Some(V3_11),
            12 => return Some(V3_12),
            13 => Places { thread: 23, frame: 29, code: 35, object: 45 },
            14 => Places { thread: 26, frame: 32, code: 40, object: 51 },
            _ => return None,
        };
        // SAFETY: from 3.13 `_PyRuntime` starts with the table, which is constant and has more than 64 words.
        let table = unsafe { &*runtime.cast::<[usize; 64]>() };
        let Places { thread, frame, code, object } = places;
        let instruction = if minor >= 14 && table[IS_FREE_THREADED] != 0 {
            Instruction::PointerIntoCopy { code_copies: table[code + 9], frame_copy_index: table[frame + 6] }
        } else {
            Instruction::Pointer { bytecode: table[code + 8] }
        };
        (table[0] as u64 == u64::from_ne_bytes(COOKIE)).then_some(Self {
            object_type: table[object],
            thread_frame: table[thread],
            thread_profile: None,
            c_frame_frame: None,
            frame_caller: table[frame],
            frame_code: table[frame + 1],
            frame_instruction: table[frame + 2],
            frame_owner: Some(table[frame + 4]),
            frame_is_entry: None,
            instruction,
            code_file: table[code],
            code_name: table[code + 1],
            code_first_line: table[code + 4],
            code_line_table: table[code + 3],
            line_format: Format::Locations,
        })
    }

    /// `tp_dealloc` follows `ob_type`, `ob_size`, `tp_name`, `tp_basicsize` and `tp_itemsize`.
    pub fn type_destructor(&self) -> usize {
        self.object_type + 5 * size_of::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_releases_have_a_layout() {
        let without_cookie = [0_usize; 64];
        // SAFETY: the table has the 64 words that are read.
        let is_known = |version| unsafe { Layout::of(version, without_cookie.as_ptr().cast()) }.is_some();
        assert!(is_known("3.9.18 (main, Jan 1 2024) [GCC]") && is_known("3.12.0rc1 | packaged by"));
        for version in ["3.8.18 (x)", "2.7.18", "3.12.0b1 (x)", "3.13.1", "3.99.0", "4.9.0", ""] {
            assert!(!is_known(version), "{version}");
        }
    }
}
