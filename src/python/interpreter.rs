//! The few functions of Python's C API that the guard uses, looked up in the running interpreter.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;

use crate::cpython::symbol;

/// A `PyObject`, of which no field is read.
pub type Object = *mut c_void;
pub type ThreadState = *mut c_void;
pub type ProfileFunction = unsafe extern "C" fn(Object, Object, c_int, Object) -> c_int;
pub type FastFunction = unsafe extern "C" fn(Object, *const Object, isize) -> Object;

// The events of a profile function.
pub const CALL: c_int = 0;
pub const RETURN: c_int = 3;
pub const C_CALL: c_int = 4;
pub const C_EXCEPTION: c_int = 5;
pub const C_RETURN: c_int = 6;

const METH_FASTCALL: c_int = 0x80;

/// A `PyMethodDef`.
#[repr(C)]
struct Method {
    name: *const c_char,
    function: FastFunction,
    flags: c_int,
    doc: *const c_char,
}

macro_rules! api {
    ($($field:ident: $kind:ty = $($symbol:literal)|+;)*) => {
        pub struct Api {
            $(pub $field: $kind,)*
        }

        impl Api {
            /// The error is the name of a missing symbol.
            fn look_up() -> Result<Self, &'static CStr> {
                // SAFETY: each type is that of the symbol in Python's headers, from 3.9 on.
                unsafe { Ok(Self { $($field: symbol(&[$($symbol),+]).ok_or([$($symbol),+][0])?,)* }) }
            }
        }
    };
}

api! {
    none: &'static u8 = c"_Py_NoneStruct";
    release: unsafe extern "C" fn(Object) = c"Py_DecRef";
    retain: unsafe extern "C" fn(Object) = c"Py_IncRef";
    attribute: unsafe extern "C" fn(Object, *const c_char) -> Object = c"PyObject_GetAttrString";
    call: unsafe extern "C" fn(Object, ...) -> Object = c"PyObject_CallFunctionObjArgs";
    call_method: unsafe extern "C" fn(Object, *const c_char, *const c_char, ...) -> Object = c"PyObject_CallMethod";
    sys_attribute: unsafe extern "C" fn(*const c_char) -> Object = c"PySys_GetObject";
    as_text: unsafe extern "C" fn(Object) -> *const c_char = c"PyUnicode_AsUTF8";
    as_integer: unsafe extern "C" fn(Object) -> isize = c"PyLong_AsSsize_t";
    new_text: unsafe extern "C" fn(*const c_char, isize) -> Object = c"PyUnicode_FromStringAndSize";
    new_function: unsafe extern "C" fn(*const c_void, Object, Object) -> Object = c"PyCFunction_NewEx";
    clear_error: unsafe extern "C" fn() = c"PyErr_Clear";
    set_profile: unsafe extern "C" fn(Option<ProfileFunction>, Object) = c"PyEval_SetProfile";
    current_frame: unsafe extern "C" fn() -> Object = c"PyEval_GetFrame";
    frame_code: unsafe extern "C" fn(Object) -> Object = c"PyFrame_GetCode";
    frame_line: unsafe extern "C" fn(Object) -> c_int = c"PyFrame_GetLineNumber";
    frame_caller: unsafe extern "C" fn(Object) -> Object = c"PyFrame_GetBack";
    thread_frame: unsafe extern "C" fn(ThreadState) -> Object = c"PyThreadState_GetFrame";
    own_thread: unsafe extern "C" fn() -> ThreadState = c"PyGILState_GetThisThreadState";
    running_thread: unsafe extern "C" fn() -> ThreadState
        = c"PyThreadState_GetUnchecked" | c"_PyThreadState_UncheckedGet";
    take_gil: unsafe extern "C" fn() -> c_int = c"PyGILState_Ensure";
    release_gil: unsafe extern "C" fn(c_int) = c"PyGILState_Release";
    new_code_slot: unsafe extern "C" fn(*const c_void) -> isize
        = c"PyUnstable_Eval_RequestCodeExtraIndex" | c"_PyEval_RequestCodeExtraIndex";
    read_code_slot: unsafe extern "C" fn(Object, isize, *mut usize) -> c_int
        = c"PyUnstable_Code_GetExtra" | c"_PyCode_GetExtra";
    write_code_slot: unsafe extern "C" fn(Object, isize, usize) -> c_int
        = c"PyUnstable_Code_SetExtra" | c"_PyCode_SetExtra";
}

static API: OnceLock<Api> = OnceLock::new();

pub fn bind() -> Result<(), &'static CStr> {
    Api::look_up().map(|api| _ = API.set(api))
}

pub fn api() -> Option<&'static Api> {
    API.get()
}

/// A Python exception is set, and must reach the interpreter or be cleared.
pub struct Raised;

/// Proof that this thread holds the GIL for `'py`, which is one call from Python into the guard.
#[derive(Clone, Copy)]
pub struct Gil<'py> {
    pub api: &'static Api,
    stays_on_its_thread: PhantomData<&'py Object>,
}

impl<'py> Gil<'py> {
    /// # Safety
    /// This thread holds the GIL for `'py`, and its innermost Python frame lasts that long.
    #[inline]
    pub unsafe fn assume() -> Option<Self> {
        api().map(|api| Self { api, stays_on_its_thread: PhantomData })
    }

    /// # Safety
    /// `object` is null, or lives for `'py`.
    #[inline]
    pub unsafe fn borrow(self, object: Object) -> Option<Borrowed<'py>> {
        NonNull::new(object).map(|object| Borrowed { gil: self, object })
    }

    /// # Safety
    /// `object` is null, or a reference that the caller gives up.
    #[inline]
    pub unsafe fn own(self, object: Object) -> Option<Owned<'py>> {
        NonNull::new(object).map(|object| Owned { gil: self, object })
    }

    /// Not a new reference: `None` is immortal from 3.12 on, and only then is it returned to Python.
    pub fn none(self) -> Object {
        ptr::from_ref(self.api.none).cast_mut().cast()
    }

    pub fn current_frame(self) -> Option<Borrowed<'py>> {
        // SAFETY: the GIL is held, and a frame outlives the native calls that it makes.
        unsafe { self.borrow((self.api.current_frame)()) }
    }

    pub fn clear_error(self) {
        // SAFETY: the GIL is held.
        unsafe { (self.api.clear_error)() }
    }

    /// A new reference to a `str`.
    pub fn text(self, text: &str) -> Object {
        // SAFETY: the GIL is held, and the bytes are UTF-8 of that length.
        unsafe { (self.api.new_text)(text.as_ptr().cast(), text.len() as isize) }
    }

    /// A new reference to a built-in function. Its definition is never freed.
    pub fn function(self, name: &'static CStr, function: FastFunction) -> Object {
        let method = Method { name: name.as_ptr(), function, flags: METH_FASTCALL, doc: ptr::null() };
        let method = Box::into_raw(Box::new(method));
        // SAFETY: the GIL is held, and the definition outlives the function.
        unsafe { (self.api.new_function)(method.cast(), ptr::null_mut(), ptr::null_mut()) }
    }
}

/// An object that lives for `'a`, while the GIL is held.
#[derive(Clone, Copy)]
pub struct Borrowed<'a> {
    pub gil: Gil<'a>,
    object: NonNull<c_void>,
}

impl<'a> Borrowed<'a> {
    pub fn raw(self) -> Object {
        self.object.as_ptr()
    }

    pub fn address(self) -> usize {
        self.object.addr().get()
    }

    pub fn attribute(self, name: &CStr) -> Result<Owned<'a>, Raised> {
        // SAFETY: the GIL is held, and the result is a new reference.
        unsafe { self.gil.own((self.gil.api.attribute)(self.raw(), name.as_ptr())) }.ok_or(Raised)
    }

    pub fn call(self, argument: Borrowed) -> Result<Owned<'a>, Raised> {
        let end: Object = ptr::null_mut();
        // SAFETY: the GIL is held, the arguments end in null, and the result is a new reference.
        unsafe { self.gil.own((self.gil.api.call)(self.raw(), argument.raw(), end)) }.ok_or(Raised)
    }

    /// For an `int` that fits a word.
    pub fn integer(self) -> isize {
        // SAFETY: the GIL is held.
        unsafe { (self.gil.api.as_integer)(self.raw()) }
    }

    /// For a `str`.
    pub fn text(self) -> Result<String, Raised> {
        // SAFETY: the GIL is held. The result is null, or a C string that lives as long as the object.
        unsafe {
            let text = NonNull::new((self.gil.api.as_text)(self.raw()).cast_mut()).ok_or(Raised)?;
            Ok(CStr::from_ptr(text.as_ptr()).to_string_lossy().into_owned())
        }
    }
}

/// A reference that is released when dropped.
pub struct Owned<'py> {
    gil: Gil<'py>,
    object: NonNull<c_void>,
}

impl Owned<'_> {
    #[inline]
    pub fn borrow(&self) -> Borrowed<'_> {
        Borrowed { gil: self.gil, object: self.object }
    }
}

impl Drop for Owned<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the GIL is held, and the reference is ours.
        unsafe { (self.gil.api.release)(self.object.as_ptr()) }
    }
}
