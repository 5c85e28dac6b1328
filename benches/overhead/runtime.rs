//! A HIP and a ROCTx that do nothing but call the tool as the SDK would, so that all their time is the tool's.

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::{mem, ptr};

use libloading::Library;
use rocprof_guard::hip;
use rocprof_guard::sdk::bindings::*;

use crate::case::Tool;

type Callback = unsafe extern "C" fn(sdk_record_t, *mut u64, *mut c_void);
/// Each `dim3` takes two words.
type Launch = extern "C" fn(u64, u64, u64, u64, u64, *const *const u64, u64, u64) -> i32;

const ROCTX_PUSH: usize = 1;
const ROCTX_POP: usize = 2;

/// The functions as the tool has left them in their tables.
#[derive(Clone, Copy)]
pub struct Runtime {
    launch: Launch,
    malloc: extern "C" fn(*mut u64, u64) -> i32,
    pub free: extern "C" fn(u64) -> i32,
    pub push: extern "C" fn(*const u8) -> i32,
    pub pop: extern "C" fn() -> i32,
    pub finalize: extern "C" fn(),
    kernel: u64,
    buffers: [u64; 3],
}

/// The dispatch callback, and a dispatch with a known GPU and kernel to copy.
static TRACING: OnceLock<(Callback, sdk_dispatch_data_t)> = OnceLock::new();
thread_local!(static NEXT_ADDRESS: Cell<u64> = const { Cell::new(0) });

impl Runtime {
    pub fn load(tool: Tool, tap: &str) -> Self {
        let slot = |name| usize::from(hip::function(name).unwrap().slot);
        let hip_slots = [slot("hipLaunchKernel"), slot("hipMalloc"), slot("hipFree")];
        let hip = table(&hip_slots, &[launch as *const (), malloc as *const (), nothing as *const ()]);
        let roctx = table(&[ROCTX_PUSH, ROCTX_POP], &[nothing as *const (); 2]);
        // SAFETY: the types are those in tap.c, the simulator and the tables, and the library is never closed.
        unsafe {
            let tap = Box::leak(Box::new(Library::new(tap).unwrap()));
            let (name, parameters, mut buffers) = (c"add".as_ptr(), c"in in out".as_ptr(), [0; 3]);
            for buffer in &mut buffers {
                tap.get::<extern "C" fn(*mut u64, u64) -> i32>("hipMalloc").unwrap()(buffer, 4096);
            }
            let [a, b, c] = buffers;
            tap.get::<unsafe extern "C" fn(*const c_char, *const c_char, u64, ...)>("sim_launch_with")
                .unwrap()(name, parameters, 0, a, b, c);
            let callback = match tool {
                Tool::Empty => Some(empty as Callback),
                Tool::Mutex => Some(locked as Callback),
                Tool::Guard => {
                    let offer = tap.get::<extern "C" fn(sdk_table_t, *mut usize)>("tap_offer").unwrap();
                    offer(SDK_TABLE_HIP_RUNTIME, hip);
                    offer(SDK_TABLE_MARKER_CORE, roctx);
                    tap.get::<extern "C" fn() -> Option<Callback>>("tap_dispatch_callback").unwrap()()
                }
            };
            if let Some(callback) = callback {
                let last = tap.get::<extern "C" fn() -> *const sdk_dispatch_data_t>("tap_last_dispatch");
                TRACING.get_or_init(|| (callback, *last.unwrap()()));
            }
            let kernel = tap.get::<extern "C" fn(*const c_char, *const c_char) -> u64>("sim_kernel_with");
            Self {
                launch: function(hip, hip_slots[0]),
                malloc: function(hip, hip_slots[1]),
                free: function(hip, hip_slots[2]),
                push: function(roctx, ROCTX_PUSH),
                pop: function(roctx, ROCTX_POP),
                finalize: *tap.get("tap_finalize").unwrap(),
                kernel: kernel.unwrap()(name, parameters),
                buffers,
            }
        }
    }

    /// With three pointers to live allocations.
    #[inline(always)]
    pub fn launch(&self) {
        let arguments = self.buffers.each_ref().map(ptr::from_ref);
        (self.launch)(self.kernel, 1 << 32 | 4, 1, 1 << 32 | 256, 1, arguments.as_ptr(), 0, 0);
    }

    #[inline(always)]
    pub fn allocate(&self, address: u64, bytes: u64) {
        NEXT_ADDRESS.set(address);
        (self.malloc)(&mut 0, bytes);
    }
}

/// Its size in bytes, then its slots.
fn table(slots: &[usize], functions: &[*const ()]) -> *mut usize {
    let table = vec![0; slots.iter().max().unwrap() + 2].leak();
    table[0] = size_of_val(table);
    slots.iter().zip(functions).for_each(|(slot, &function)| table[1 + slot] = function as usize);
    table.as_mut_ptr()
}

/// # Safety
/// The slot holds a function of type `F`.
unsafe fn function<F>(table: *mut usize, slot: usize) -> F {
    // SAFETY: the caller's promise. The read is volatile so that the compiler cannot see which function it is.
    unsafe { table.add(1 + slot).cast::<F>().read_volatile() }
}

extern "C" fn nothing() -> i32 {
    0
}

extern "C" fn malloc(address: &mut u64, _: u64) -> i32 {
    *address = NEXT_ADDRESS.get();
    0
}

/// The completion comes within the launch too, so it counts as this thread's time.
extern "C" fn launch() -> i32 {
    static LAST_ID: AtomicU64 = AtomicU64::new(1);
    let Some(&(callback, mut dispatch)) = TRACING.get() else { return 0 };
    dispatch.dispatch_info.dispatch_id = LAST_ID.fetch_add(1, Relaxed) + 1;
    let (kind, payload, mut user_data) = (SDK_KIND_KERNEL_DISPATCH, ptr::from_mut(&mut dispatch).cast(), 0);
    for (operation, phase) in [
        (SDK_OP_DISPATCH_ENQUEUE, SDK_PHASE_ENTER),
        (SDK_OP_DISPATCH_ENQUEUE, SDK_PHASE_EXIT),
        (SDK_OP_DISPATCH_COMPLETE, SDK_PHASE_NONE),
    ] {
        // SAFETY: the payload is of the record's kind, and zeros are valid for the rest.
        unsafe {
            let record = sdk_record_t { kind, operation, phase, payload, ..mem::zeroed() };
            callback(record, &mut user_data, ptr::null_mut());
        }
    }
    0
}

extern "C" fn empty(_: sdk_record_t, _: *mut u64, _: *mut c_void) {}

extern "C" fn locked(record: sdk_record_t, _: *mut u64, _: *mut c_void) {
    static RECORDS: Mutex<Vec<[u64; 4]>> = Mutex::new(Vec::new());
    let kept =
        [record.thread_id, record.correlation_id.internal, record.operation as u64, record.phase.into()];
    RECORDS.lock().unwrap().push(kept);
}
