//! Steers round a heap overflow in HSA 7.2.
//!
//! When the packets that wait in an intercepted queue wrap round the end of its ring, HSA copies them into a vector of
//! 256 packets, however many they are. More than that wait whenever the GPU falls behind. Later releases make the vector
//! as large as the ring, and so does this: while a queue is being created, HSA's request for that block is enlarged.
//! The queue keeps its size, and its own path for packets that do not fit.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::mem;
use std::sync::OnceLock;

use super::library::Library;
use crate::live::image;

const PACKET_BYTES: usize = 64;
const SHORT_BLOCK: usize = 256 * PACKET_BYTES;
/// A cooperative queue has this size whatever was asked for. Pages that are never written cost nothing.
const LEAST_PACKETS: usize = 16_384;

const NEW: &CStr = c"_Znwm";
const DELETE: &CStr = c"_ZdlPv";
const SIZED_DELETE: &CStr = c"_ZdlPvm";

/// `operator new` throws when memory runs out.
struct Originals {
    new: unsafe extern "C-unwind" fn(usize) -> *mut c_void,
    delete: unsafe extern "C" fn(*mut c_void),
}

static ORIGINALS: OnceLock<Originals> = OnceLock::new();

thread_local! {
    /// The size of the block that HSA gets when it asks for the short one.
    static BLOCK: Cell<usize> = const { Cell::new(SHORT_BLOCK) };
}

/// Redirects HSA's `new` and `delete`. Only the first call does anything.
pub fn install(library: &Library) -> Option<()> {
    // SAFETY: the address is only compared.
    let in_hsa = unsafe { library.hsa_function::<usize>(c"hsa_init") }?;
    // SAFETY: each type is that of the C++ function. The program's own operators come first, as they do for HSA.
    let originals = unsafe {
        let operator = |name| image::function_named(name).or_else(|| library.hsa_function(name));
        let (new, delete) = (operator(NEW)?, operator(DELETE)?);
        Originals {
            new: mem::transmute::<usize, unsafe extern "C-unwind" fn(usize) -> *mut c_void>(new),
            delete: mem::transmute::<usize, unsafe extern "C" fn(*mut c_void)>(delete),
        }
    };
    ORIGINALS.set(originals).ok()?;
    image::containing(in_hsa, |hsa| {
        for (name, function) in [(NEW, new as *const ()), (SIZED_DELETE, sized_delete as *const ())] {
            // SAFETY: each has the signature and effect of the operator, and HSA is running, so it is fully loaded.
            hsa.imports(name).for_each(|import| unsafe { import.redirect(function as usize) });
        }
    })
}

/// Runs `create`, which creates a queue of that many packets.
pub fn with_room_for<R>(packets: u32, create: impl FnOnce() -> R) -> R {
    let outer = BLOCK.replace((packets as usize).max(LEAST_PACKETS) * PACKET_BYTES);
    let result = create();
    BLOCK.set(outer);
    result
}

unsafe extern "C-unwind" fn new(size: usize) -> *mut c_void {
    // SAFETY: `operator new` takes any size.
    unsafe { (ORIGINALS.wait().new)(if size == SHORT_BLOCK { BLOCK.get() } else { size }) }
}

/// Allocators such as tcmalloc trust the size, which is wrong for an enlarged block.
unsafe extern "C" fn sized_delete(block: *mut c_void, _: usize) {
    // SAFETY: the block came from `operator new`, and either form of `operator delete` may free it.
    unsafe { (ORIGINALS.wait().delete)(block) }
}
