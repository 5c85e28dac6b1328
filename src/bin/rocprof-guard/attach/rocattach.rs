//! The SDK's attach library, which loads a tool into another process with ptrace.

use std::ffi::{CStr, c_char, c_int};
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use libloading::Library;

use crate::failure::{Context, Failure};
use crate::rocm::Rocm;

type Entry = unsafe extern "C" fn(pid: c_int) -> c_int;
type Describe = unsafe extern "C" fn(status: c_int) -> *const c_char;

struct Interface {
    file: &'static str,
    attach: &'static str,
    detach: &'static str,
}

const INTERFACES: [Interface; 2] = [
    Interface {
        file: "librocprofiler-sdk-rocattach.so",
        attach: "rocattach_attach",
        detach: "rocattach_detach",
    },
    // The first SDKs that could attach had it as part of rocprofv3. That `detach` takes no pid, and ignores ours.
    Interface { file: "rocprofiler-sdk/librocprofv3-attach.so", attach: "attach", detach: "detach" },
];

pub struct Rocattach {
    attach: Entry,
    detach: Entry,
    describe: Option<Describe>,
}

fn locate(rocm: &Rocm) -> Option<(PathBuf, &'static Interface)> {
    INTERFACES.iter().find_map(|interface| Some((rocm.library(interface.file)?, interface)))
}

pub fn is_in(rocm: &Rocm) -> bool {
    locate(rocm).is_some()
}

impl Rocattach {
    pub fn load(rocm: &Rocm) -> Result<Self, Failure> {
        let (path, interface) = locate(rocm).ok_or_else(|| {
            Failure::new(format!("there is no {} in {}", INTERFACES[0].file, rocm.libraries.display()))
                .help("attaching needs rocprofiler-sdk 1.1 (ROCm 7.1) or later; `rocprof-guard run` does not")
        })?;
        let what = format!("cannot load {}", path.display());
        // SAFETY: this is ROCm's own library, and these are its signatures. It is never unloaded, since it keeps
        // threads and signal handlers, so the functions stay valid.
        unsafe {
            let library = ManuallyDrop::new(Library::new(&path).map_err(with_source).context(&what)?);
            let entry =
                |name: &str| library.get::<Entry>(name).map(|it| *it).map_err(with_source).context(&what);
            let describe = library.get::<Describe>("rocattach_get_status_string").ok().map(|it| *it);
            Ok(Self { attach: entry(interface.attach)?, detach: entry(interface.detach)?, describe })
        }
    }

    /// The tool and its settings come from the `ROCP*` variables of this process.
    pub fn attach(&self, pid: u32) -> Result<(), String> {
        self.call(self.attach, pid)
    }

    /// Returns once the tool has written its report.
    pub fn detach(&self, pid: u32) -> Result<(), String> {
        self.call(self.detach, pid)
    }

    fn call(&self, entry: Entry, pid: u32) -> Result<(), String> {
        // SAFETY: it takes a plain number.
        let status = unsafe { entry(pid as c_int) };
        if status == 0 {
            return Ok(());
        }
        // SAFETY: it takes any status, and gives null or a static string.
        let text = self.describe.map(|describe| unsafe { describe(status) }).filter(|text| !text.is_null());
        // SAFETY: as above.
        let text = text.map(|text| format!(" ({})", unsafe { CStr::from_ptr(text) }.to_string_lossy()));
        Err(format!("the SDK's attach library gave status {status}{}", text.unwrap_or_default()))
    }
}

/// libloading keeps the loader's message, which names the missing file or symbol, as the error's source.
fn with_source(error: libloading::Error) -> String {
    std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
}
