//! Finds the CPython in this process.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::fingerprints;
use super::layout::Layout;

/// The address of an object or struct of CPython's.
pub type Address = *const c_void;

/// Each function here only reads, and works without the GIL.
pub struct Runtime {
    pub layout: Layout,
    pub code_type: usize,
    /// The code of `_PyEval_EvalFrameDefault`.
    pub evaluator: Range<usize>,
    pub own_thread: unsafe extern "C" fn() -> Address,
    pub is_initialized: unsafe extern "C" fn() -> c_int,
    pub is_finalizing: unsafe extern "C" fn() -> c_int,
    pub text_length: unsafe extern "C" fn(Address) -> isize,
    pub text_character: unsafe extern "C" fn(Address, isize) -> u32,
    pub bytes_length: unsafe extern "C" fn(Address) -> isize,
    pub bytes_start: unsafe extern "C" fn(Address) -> *const u8,
}

static RUNTIME: OnceLock<Runtime> = OnceLock::new();
static IS_ABSENT: AtomicBool = AtomicBool::new(false);

/// `None` if the process had no known CPython when it was last looked for.
#[inline]
pub fn get() -> Option<&'static Runtime> {
    if IS_ABSENT.load(Relaxed) {
        return None;
    }
    RUNTIME.get().or_else(|| {
        look_up();
        RUNTIME.get()
    })
}

/// The same, but it never looks, which needs the loader's lock.
pub fn found() -> Option<&'static Runtime> {
    RUNTIME.get()
}

/// Looks for CPython, which the first stack does by itself. Call it again if libpython is loaded after that.
#[cold]
pub fn look_up() {
    // Outside the cell: `dlsym` waits for the loader's lock, whose holder may be in a HIP call and come here too.
    let found = Runtime::find();
    IS_ABSENT.store(found.is_none(), Relaxed);
    if let Some(runtime) = found {
        RUNTIME.get_or_init(|| {
            let code_type = std::ptr::with_exposed_provenance_mut::<c_void>(runtime.code_type);
            // SAFETY: that is `PyCode_Type.tp_dealloc`, and the cell runs this once.
            unsafe { fingerprints::wrap_destructor(code_type.byte_add(runtime.layout.type_destructor())) };
            runtime
        });
    }
}

impl Runtime {
    fn find() -> Option<Self> {
        // SAFETY: each type is that of the symbol in CPython's headers. `Py_GetVersion` gives a static C string, and
        // may be called at any time. A type object is larger than any `object_type`.
        unsafe {
            let version = symbol::<unsafe extern "C" fn() -> *const c_char>(&[c"Py_GetVersion"])?();
            let layout = Layout::of(&CStr::from_ptr(version).to_string_lossy(), symbol(&[c"_PyRuntime"])?)?;
            let code_type: Address = symbol(&[c"PyCode_Type"])?;
            // A build with `Py_TRACE_REFS` has a longer header before 3.13.
            if field::<Address>(code_type, layout.object_type) != symbol(&[c"PyType_Type"])? {
                return None;
            }
            Some(Self {
                layout,
                code_type: code_type.expose_provenance(),
                evaluator: extent(symbol(&[c"_PyEval_EvalFrameDefault"])?),
                own_thread: symbol(&[c"PyGILState_GetThisThreadState"])?,
                is_initialized: symbol(&[c"Py_IsInitialized"])?,
                is_finalizing: symbol(&[c"Py_IsFinalizing", c"_Py_IsFinalizing"])?,
                text_length: symbol(&[c"PyUnicode_GetLength"])?,
                text_character: symbol(&[c"PyUnicode_ReadChar"])?,
                bytes_length: symbol(&[c"PyBytes_Size"])?,
                bytes_start: symbol(&[c"PyBytes_AsString"])?,
            })
        }
    }
}

fn extent(function: Address) -> Range<usize> {
    const RTLD_DL_SYMENT: c_int = 1;
    let mut entry = std::ptr::null_mut();
    // SAFETY: `dladdr1` takes any address, and gives null or an entry of a symbol table. Zeros are a valid `Dl_info`.
    let entry = unsafe {
        libc::dladdr1(function, &mut std::mem::zeroed(), &mut entry, RTLD_DL_SYMENT);
        entry.cast::<libc::Elf64_Sym>().as_ref()
    };
    function.addr()..function.addr() + entry.map_or(0, |entry| entry.st_size as usize)
}

/// The first of a symbol's names that the process has.
///
/// # Safety
/// `T` is the pointer type of that symbol.
pub unsafe fn symbol<T: Copy>(names: &[&CStr]) -> Option<T> {
    // SAFETY: each name ends in a zero byte.
    let mut addresses = names.iter().map(|name| unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) });
    let address = addresses.find(|address| !address.is_null())?;
    // SAFETY: `T` is a pointer type, as `address` is.
    Some(unsafe { std::mem::transmute_copy(&address) })
}

/// # Safety
/// `base` points to a live struct that has a `T` at `offset`.
#[inline(always)]
pub unsafe fn field<T: Copy>(base: Address, offset: usize) -> T {
    // SAFETY: a field is inside its struct, and aligned.
    unsafe { base.byte_add(offset).cast::<T>().read_volatile() }
}
