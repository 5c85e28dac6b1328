//! Says when the guard has cost the program's own profiler its GPU events.
//!
//! A listed tool starts the SDK, and an SDK before 1.3.2 takes no tool after that. The shim prevents this where it can.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::live::loader::Object;
use crate::live::{image, say};

const FIRST_SDK_THAT_TAKES_LATE_TOOLS: u32 = 10_302;

/// The profilers that the SDK could find by itself when the guard started it.
static ADMITTED: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// A profiler that made the SDK start comes first, with `priority` 0, and any later one is refused with no guard too.
pub fn note_start(version: u32, priority: u32) {
    if version < FIRST_SDK_THAT_TAKES_LATE_TOOLS && priority == 0 {
        let is_tool = |path: &PathBuf| {
            Object::loaded(path).is_some_and(|library| library.symbol("rocprofiler_configure").is_some())
        };
        let admitted = profilers().into_iter().filter(is_tool).collect();
        ADMITTED.get_or_init(|| admitted);
    }
}

pub fn warn_of_refused() {
    let Some(admitted) = ADMITTED.get() else { return };
    for profiler in profilers().iter().filter(|path| !admitted.contains(path)) {
        say(format_args!(
            "warning: the profiler in {} got no GPU events, because the guard had started rocprofiler-sdk before it \
             registered. Load it before the first HIP call, under `rocprof-guard run` or after `import rocprof_guard`",
            profiler.display()
        ));
    }
}

/// The libraries that register with the SDK by a call. Proton looks that function up, and is known by its name.
fn profilers() -> Vec<PathBuf> {
    let mut found = Vec::new();
    image::for_each(|image| {
        let registers = image.imports(c"rocprofiler_force_configure").next().is_some();
        if (registers || image.path.ends_with(b"/libproton.so")) && !image.path.is_empty() {
            found.push(OsStr::from_bytes(image.path).into());
        }
    });
    found
}
