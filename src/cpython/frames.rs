//! Walks the calling thread's frames.

use std::ptr;
use std::sync::atomic::{Ordering::Acquire, fence};

use super::code::Code;
use super::layout::{Instruction, Layout};
use super::runtime::{Address, Runtime, field};

/// Owners from this one up are the interpreter and the C stack, whose frames run none of the program.
const FIRST_INTERNAL_OWNER: u8 = 3;
/// From 3.14 a frame keeps flags in the low bits of its references.
const TAG_BITS: usize = 0b11;

pub struct Frame<'a> {
    pub code: Code<'a>,
    /// Of the current instruction, in bytes. It is negative before the first.
    pub offset: i32,
    address: Address,
}

impl Frame<'_> {
    /// Whether native code called it, so that it has a native frame of `_PyEval_EvalFrameDefault` of its own.
    pub fn is_entry(&self, layout: &Layout) -> bool {
        // SAFETY: the frame is live, and so is its caller. The offsets are those of this version.
        unsafe {
            let caller: Address = field(self.address, layout.frame_caller);
            match (layout.frame_is_entry, layout.frame_owner) {
                (Some(flag), _) => field::<u8>(self.address, flag) != 0,
                (_, Some(owner)) => caller.is_null() || field::<u8>(caller, owner) >= FIRST_INTERNAL_OWNER,
                _ => true,
            }
        }
    }
}

/// Innermost first. `next` is null, or a frame of this thread that lasts for `'a`.
pub struct Frames<'a> {
    runtime: &'a Runtime,
    next: Address,
}

/// Lends the frames to `read`, which must run no Python code. They last until this thread returns to Python.
#[inline(always)]
pub fn with_own<R>(runtime: &Runtime, read: impl FnOnce(Frames<'_>) -> R) -> R {
    read(Frames { runtime, next: innermost(runtime).unwrap_or(ptr::null()) })
}

#[inline(always)]
fn innermost(runtime: &Runtime) -> Option<Address> {
    let layout = &runtime.layout;
    // SAFETY: neither function needs the GIL. Only this thread frees its state, until finalization frees those of
    // daemon threads. It leaves their frames alone, so the pointer is good if finalization began after it was read.
    unsafe {
        let thread = (runtime.own_thread)();
        if thread.is_null() || (runtime.is_finalizing)() != 0 {
            return None;
        }
        let frame: Address = field(thread, layout.thread_frame);
        fence(Acquire);
        if frame.is_null() || (runtime.is_finalizing)() != 0 {
            return None;
        }
        Some(layout.c_frame_frame.map_or(frame, |offset| field(frame, offset)))
    }
}

impl<'a> Iterator for Frames<'a> {
    type Item = Frame<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Frame<'a>> {
        let layout = &self.runtime.layout;
        while !self.next.is_null() {
            let frame = self.next;
            // SAFETY: `frame` is live, and so are its caller and the object that it runs. The offsets are those of
            // this version, and the object's type is checked before it is read as code.
            unsafe {
                self.next = field(frame, layout.frame_caller);
                if layout.frame_owner.is_some_and(|owner| field::<u8>(frame, owner) >= FIRST_INTERNAL_OWNER) {
                    continue;
                }
                let code = field::<Address>(frame, layout.frame_code).map_addr(|bits| bits & !TAG_BITS);
                if !code.is_null() && field::<usize>(code, layout.object_type) == self.runtime.code_type {
                    let offset = instruction_offset(self.runtime, frame, code);
                    return Some(Frame { code: Code::new(self.runtime, code), offset, address: frame });
                }
            }
        }
        None
    }
}

/// # Safety
/// `frame` is a live frame that runs the code object `code`.
#[inline(always)]
unsafe fn instruction_offset(runtime: &Runtime, frame: Address, code: Address) -> i32 {
    let at = runtime.layout.frame_instruction;
    // SAFETY: the layout gives each field's offset and kind.
    unsafe {
        let start = match runtime.layout.instruction {
            Instruction::Index { unit } => return field::<i32>(frame, at).wrapping_mul(unit),
            Instruction::Pointer { bytecode } => code.addr() + bytecode,
            Instruction::PointerIntoCopy { code_copies, frame_copy_index } => {
                bytecode_copy(code, code_copies, field::<i32>(frame, frame_copy_index) as usize)
            }
        };
        field::<usize>(frame, at).wrapping_sub(start) as i32
    }
}

/// # Safety
/// The live code object `code` has a `_PyCodeArray` at `code_copies`, and a frame of it runs copy `index`.
unsafe fn bytecode_copy(code: Address, code_copies: usize, index: usize) -> usize {
    loop {
        // SAFETY: the array is a length and then the copies. Another thread may replace it with a longer one, and
        // free it into mimalloc's arena, which stays mapped. What was read then is thrown away.
        unsafe {
            let array: Address = field(code, code_copies);
            let copy = field(array, (1 + index) * size_of::<usize>());
            fence(Acquire);
            if field::<Address>(code, code_copies) == array {
                return copy;
            }
        }
    }
}
