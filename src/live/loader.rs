//! Questions for the dynamic loader. Nothing that is opened here is ever closed.

use std::ffi::{OsStr, c_int, c_void};
use std::mem::{self, ManuallyDrop};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

use libloading::AsSymbolName;
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};

use super::{ffi, image};

pub type Address = NonNull<c_void>;

/// An executable or shared library in this process.
pub struct Object(ManuallyDrop<Library>);

impl Object {
    /// The executable, with all libraries that are linked, preloaded or opened with `RTLD_GLOBAL`.
    pub fn global_scope() -> Self {
        Self(ManuallyDrop::new(Library::this()))
    }

    /// Those that were opened with `RTLD_LOCAL` too.
    pub fn all_libraries() -> Vec<Self> {
        library_paths().iter().filter_map(|path| Self::loaded(path)).collect()
    }

    /// The first library whose file's name starts so.
    pub fn loaded_by_prefix(prefix: &str) -> Option<Self> {
        let has_prefix = |name: &OsStr| name.as_bytes().starts_with(prefix.as_bytes());
        Self::loaded(library_paths().iter().find(|path| path.file_name().is_some_and(has_prefix))?)
    }

    pub fn loaded(path: &Path) -> Option<Self> {
        Self::with_flags(path, libc::RTLD_NOLOAD)
    }

    /// Only for copies of this library.
    pub fn load(name: &Path) -> Option<Self> {
        Self::with_flags(name, 0)
    }

    /// Only for the SDK, which ROCm loads in the same way.
    pub fn load_globally(name: &Path) -> Option<Self> {
        Self::with_flags(name, RTLD_GLOBAL)
    }

    fn with_flags(name: &Path, flags: c_int) -> Option<Self> {
        // SAFETY: the library is loaded already, or is one whose initialisers ask nothing of the caller.
        let library = unsafe { Library::open(Some(name), RTLD_LAZY | flags) };
        Some(Self(ManuallyDrop::new(library.ok()?)))
    }

    pub fn symbol(&self, name: impl AsSymbolName) -> Option<Address> {
        // SAFETY: any symbol's address is a valid raw pointer, and it is not followed here.
        NonNull::new(*unsafe { self.0.get::<*mut c_void>(name) }.ok()?)
    }

    /// # Safety
    /// `F` is the type of a pointer to the function.
    pub unsafe fn function<F: Copy>(&self, name: impl AsSymbolName) -> Option<F> {
        // SAFETY: the library is never closed, so the function outlasts its `Symbol`.
        Some(*unsafe { self.0.get::<F>(name) }.ok()?)
    }
}

fn library_paths() -> Vec<PathBuf> {
    let mut paths = Vec::<PathBuf>::new();
    image::for_each(|image| paths.push(OsStr::from_bytes(image.path).into()));
    // The executable, which has no name, may export stubs of ROCm's functions.
    paths.retain(|path| !path.as_os_str().is_empty());
    paths
}

/// The file that some code or data was loaded from.
pub struct Origin {
    pub path: PathBuf,
    base: usize,
}

impl Origin {
    pub fn of(address: Address) -> Option<Self> {
        // SAFETY: zeros are a valid `Dl_info`. `dladdr` does not follow the address, and gives null or a C string.
        unsafe {
            let mut info: libc::Dl_info = mem::zeroed();
            (libc::dladdr(address.as_ptr(), &mut info) != 0).then(|| Self {
                path: OsStr::from_bytes(ffi::bytes(info.dli_fname)).into(),
                base: info.dli_fbase.addr(),
            })
        }
    }

    /// Whether it is the file that holds this copy of the guard.
    pub fn is_own(&self) -> bool {
        // The address of an export would not do: the loader may give that of another copy.
        static PRIVATE: u8 = 1;
        Self::of(NonNull::from(&PRIVATE).cast()).is_some_and(|own| own.base == self.base)
    }
}
