//! Steers round a heap overflow in HSA 7.2.
//!
//! When the packets that wait in an intercepted queue wrap round the end of its ring, HSA copies them into a vector of
//! 256 packets, however many they are. More than that wait whenever the GPU falls behind. Later releases make the vector
//! as large as the ring, and so does this: while a queue is being created, HSA's request for that block is enlarged.
//! The queue keeps its size, and its own path for packets that do not fit.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::sync::OnceLock;
use std::{mem, ptr};

use super::bindings::sdk_table_t;
use super::library::Library;
use crate::live::{ffi, image};

const PACKET_BYTES: usize = 64;
const SHORT_BLOCK: usize = 256 * PACKET_BYTES;
/// A cooperative queue has this size whatever was asked for. Pages that are never written cost nothing.
const LEAST_PACKETS: usize = 16_384;

const HSA_TABLE: c_int = 1;
/// In HSA's table and in its core table, after the version that begins each.
const CORE_WORD: usize = 2;
const QUEUE_CREATE_WORD: usize = 9;

const NEW: &CStr = c"_Znwm";
const DELETE: &CStr = c"_ZdlPv";
const SIZED_DELETE: &CStr = c"_ZdlPvm";

type QueueCreate = unsafe extern "C" fn(u64, u32, u32, usize, usize, u32, u32, usize) -> u32;

/// `operator new` throws when memory runs out.
struct Originals {
    create_queue: QueueCreate,
    new: unsafe extern "C-unwind" fn(usize) -> *mut c_void,
    delete: unsafe extern "C" fn(*mut c_void),
}

static ORIGINALS: OnceLock<Originals> = OnceLock::new();

thread_local! {
    /// The size of the block that HSA gets when it asks for the short one.
    static BLOCK: Cell<usize> = const { Cell::new(SHORT_BLOCK) };
}

/// For `initialize`, the only time at which the SDK takes this request.
pub fn prepare(library: &'static Library) {
    let data = ptr::from_ref(library).cast_mut().cast();
    // SAFETY: the callback and the library last, and the callback only reads the library.
    unsafe { (library.at_intercept_table_registration)(Some(on_hsa_table), HSA_TABLE, data) };
}

unsafe extern "C" fn on_hsa_table(
    _: sdk_table_t,
    _: u64,
    _: u64,
    tables: *mut *mut c_void,
    _: u64,
    library: *mut c_void,
) {
    // SAFETY: the SDK passes HSA's table, whose core table has had this entry since version 1, and `prepare`'s library.
    ffi::shield(None, || unsafe {
        let core = *(*tables).cast::<*mut QueueCreate>().add(CORE_WORD);
        install(&*library.cast::<Library>(), &mut *core.add(QUEUE_CREATE_WORD))
    });
}

fn install(library: &Library, queue_create: &mut QueueCreate) -> Option<()> {
    // SAFETY: the address is only compared.
    let in_hsa = unsafe { library.hsa_function::<usize>(c"hsa_init") }?;
    // SAFETY: each type is that of the C++ function. The program's own operators come first, as they do for HSA.
    let originals = unsafe {
        let operator = |name| image::function_named(name).or_else(|| library.hsa_function(name));
        let (new, delete) = (operator(NEW)?, operator(DELETE)?);
        Originals {
            create_queue: *queue_create,
            new: mem::transmute::<usize, unsafe extern "C-unwind" fn(usize) -> *mut c_void>(new),
            delete: mem::transmute::<usize, unsafe extern "C" fn(*mut c_void)>(delete),
        }
    };
    ORIGINALS.set(originals).ok()?;
    *queue_create = create_queue;
    image::containing(in_hsa, |hsa| {
        for (name, function) in [(NEW, new as *const ()), (SIZED_DELETE, sized_delete as *const ())] {
            // SAFETY: each has the signature and effect of the operator, and HSA is running, so it is fully loaded.
            hsa.imports(name).for_each(|import| unsafe { import.redirect(function as usize) });
        }
    })
}

unsafe extern "C" fn create_queue(
    agent: u64,
    packets: u32,
    kind: u32,
    callback: usize,
    data: usize,
    private_bytes: u32,
    group_bytes: u32,
    queue: usize,
) -> u32 {
    let outer = BLOCK.replace((packets as usize).max(LEAST_PACKETS) * PACKET_BYTES);
    let create = ORIGINALS.wait().create_queue;
    // SAFETY: these are the arguments that the caller meant for this function.
    let status = unsafe { create(agent, packets, kind, callback, data, private_bytes, group_bytes, queue) };
    BLOCK.set(outer);
    status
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
