//! The little of SQLite that writing takes.
//!
//! The SDK reads the whole library at each start. So the library carries SQLite
//! compressed, and loads it only for a rocpd export.

use std::ffi::{CString, c_char, c_int, c_void};
use std::fs::File;
use std::io::{self, Result};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;
use std::{mem, ptr};

use flate2::read::DeflateDecoder;
use libloading::Library;
use rustc_hash::FxHashMap;

static PACKED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/sqlite.deflate"));

const OK: c_int = 0;
const ROW: c_int = 100;
const DONE: c_int = 101;
const READ_WRITE_CREATE_NO_MUTEX: c_int = 0x2 | 0x4 | 0x8000;
/// Has SQLite copy a text.
const TRANSIENT: isize = -1;

type Handle = *mut c_void;

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        pub struct Api {
            $($name: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        fn look_up(library: &'static Library) -> std::result::Result<Api, libloading::Error> {
            // SAFETY: each type is that of the function in sqlite3.h, and the library is never closed.
            unsafe { Ok(Api { $($name: *library.get(concat!("sqlite3_", stringify!($name)))?,)* }) }
        }
    };
}

functions! {
    open_v2(*const c_char, *mut Handle, c_int, *const c_char) -> c_int;
    close_v2(Handle) -> c_int;
    errmsg(Handle) -> *const c_char;
    exec(Handle, *const c_char, Handle, Handle, Handle) -> c_int;
    changes(Handle) -> c_int;
    prepare_v2(Handle, *const c_char, c_int, *mut Handle, Handle) -> c_int;
    finalize(Handle) -> c_int;
    reset(Handle) -> c_int;
    step(Handle) -> c_int;
    column_int64(Handle, c_int) -> i64;
    bind_null(Handle, c_int) -> c_int;
    bind_int64(Handle, c_int, i64) -> c_int;
    bind_double(Handle, c_int, f64) -> c_int;
    bind_text(Handle, c_int, *const c_char, c_int, isize) -> c_int;
}

/// The first call takes the loader's lock, so it must not be made where a library's constructor can wait for it.
pub fn load() -> Result<&'static Api> {
    static API: OnceLock<Result<Api>> = OnceLock::new();
    API.get_or_init(unpack).as_ref().map_err(|error| io::Error::other(format!("cannot load SQLite: {error}")))
}

fn unpack() -> Result<Api> {
    // SAFETY: the name is a C string, and a descriptor that is returned belongs to nobody else.
    let mut file = match unsafe { libc::memfd_create(c"rocprof-guard-sqlite".as_ptr(), libc::MFD_CLOEXEC) } {
        ..0 => return Err(io::Error::last_os_error()),
        // SAFETY: as above.
        descriptor => unsafe { File::from_raw_fd(descriptor) },
    };
    io::copy(&mut DeflateDecoder::new(PACKED), &mut file)?;
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    // The loader knows a library by its path, so no other file may get this number.
    mem::forget(file);
    // SAFETY: SQLite has no initialisers.
    let library = unsafe { Library::new(path) }.map_err(io::Error::other)?;
    look_up(Box::leak(Box::new(library))).map_err(io::Error::other)
}

pub enum Value<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(&'a str),
}

pub trait ToSql {
    fn to_sql(&self) -> Value<'_>;
}

macro_rules! to_sql {
    ($($($type:ty),*: |$it:ident| $value:expr;)*) => {$($(
        impl ToSql for $type {
            fn to_sql(&self) -> Value<'_> {
                let $it = self;
                $value
            }
        }
    )*)*};
}

to_sql! {
    bool, u16, i32, u32: |it| Value::Integer(i64::from(*it));
    i64: |it| Value::Integer(*it);
    f64: |it| Value::Real(*it);
    str, String: |it| Value::Text(it);
}

impl<T: ToSql + ?Sized> ToSql for &T {
    fn to_sql(&self) -> Value<'_> {
        (**self).to_sql()
    }
}

impl<T: ToSql> ToSql for Option<T> {
    fn to_sql(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Null, T::to_sql)
    }
}

pub struct Connection {
    api: &'static Api,
    handle: Handle,
    statements: FxHashMap<&'static str, Handle>,
}

// SAFETY: SQLite lets a connection move between threads, and every use takes `&mut self`.
unsafe impl Send for Connection {}

impl Connection {
    /// It takes no file lock: nothing else opens the file, and the file systems of clusters often have none.
    pub fn create(path: &Path) -> Result<Self> {
        let path = CString::new(path.as_os_str().as_bytes())?;
        let mut new = Self { api: load()?, handle: ptr::null_mut(), statements: FxHashMap::default() };
        // SAFETY: both texts are C strings. Even on failure it gives a handle, which `drop` closes.
        let status = unsafe {
            (new.api.open_v2)(
                path.as_ptr(),
                &mut new.handle,
                READ_WRITE_CREATE_NO_MUTEX,
                c"unix-none".as_ptr(),
            )
        };
        new.check(status).map(|()| new)
    }

    pub fn execute_batch(&mut self, sql: &str) -> Result<()> {
        let (sql, none) = (CString::new(sql)?, ptr::null_mut());
        // SAFETY: the connection is open, and the text is a C string.
        self.check(unsafe { (self.api.exec)(self.handle, sql.as_ptr(), none, none, none) })
    }

    /// Runs the statement that is kept under `key`, and gives the first cell of its first row.
    pub fn run(
        &mut self,
        key: &'static str,
        sql: impl FnOnce() -> String,
        values: &[&dyn ToSql],
    ) -> Result<Option<i64>> {
        let (api, statement) = (self.api, self.statement(key, sql)?);
        for (place, value) in (1..).zip(values) {
            // SAFETY: the statement is live and reset, and a text is copied within the length that is given.
            self.check(unsafe {
                match value.to_sql() {
                    Value::Null => (api.bind_null)(statement, place),
                    Value::Integer(number) => (api.bind_int64)(statement, place, number),
                    Value::Real(number) => (api.bind_double)(statement, place, number),
                    Value::Text(text) => {
                        let length = c_int::try_from(text.len()).map_err(io::Error::other)?;
                        (api.bind_text)(statement, place, text.as_ptr().cast(), length, TRANSIENT)
                    }
                }
            })?;
        }
        // SAFETY: the statement is live, and a cell is read only while it has a row.
        unsafe {
            let result = match (api.step)(statement) {
                ROW => Ok(Some((api.column_int64)(statement, 0))),
                DONE => Ok(None),
                _ => Err(self.error()),
            };
            (api.reset)(statement);
            result
        }
    }

    /// Whether the last insert added a row.
    pub fn has_changed(&mut self) -> bool {
        // SAFETY: the connection is open.
        unsafe { (self.api.changes)(self.handle) > 0 }
    }

    fn statement(&mut self, key: &'static str, sql: impl FnOnce() -> String) -> Result<Handle> {
        if let Some(&statement) = self.statements.get(key) {
            return Ok(statement);
        }
        let (sql, mut statement) = (CString::new(sql())?, ptr::null_mut());
        // SAFETY: the connection is open, and the text is a C string.
        self.check(unsafe {
            (self.api.prepare_v2)(self.handle, sql.as_ptr(), -1, &mut statement, ptr::null_mut())
        })?;
        self.statements.insert(key, statement);
        Ok(statement)
    }

    fn check(&self, status: c_int) -> Result<()> {
        if status == OK { Ok(()) } else { Err(self.error()) }
    }

    fn error(&self) -> io::Error {
        // SAFETY: it gives a C string for any handle, null too, which lasts until the next call.
        io::Error::other(
            unsafe { std::ffi::CStr::from_ptr((self.api.errmsg)(self.handle)) }.to_string_lossy(),
        )
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // SAFETY: each handle is live, or is null, and is not used again.
        unsafe {
            self.statements.values().for_each(|&statement| _ = (self.api.finalize)(statement));
            (self.api.close_v2)(self.handle);
        }
    }
}
