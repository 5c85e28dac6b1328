//! What the system says of this process: its clock and its libraries.

use std::fs;
use std::ops::Range;

use crate::event::Nanos;

const RUNTIME_LIBRARIES: [&str; 4] = ["libamdhip64", "libhsa-runtime64", "librocprofiler-", "libroctx64"];

/// The time on the SDK's clock.
#[inline]
pub fn now() -> Nanos {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes one `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// A file's code in memory.
pub struct Mapping {
    pub addresses: Range<usize>,
    /// Where the file's first byte is.
    pub base: usize,
    pub path: String,
}

impl Mapping {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

pub fn mapped_files() -> Vec<Mapping> {
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let hex = |text| usize::from_str_radix(text, 16).ok();
    let mut base = 0;
    let maps = String::from_utf8_lossy(&maps);
    let code = maps.lines().filter_map(|line| {
        let path = &line[line.find('/')?..];
        let mut fields = line.split(' ');
        let ((start, end), rights, offset) =
            (fields.next()?.split_once('-')?, fields.next()?, fields.next()?);
        let addresses = hex(start)?..hex(end)?;
        if hex(offset)? == 0 {
            base = addresses.start;
        }
        rights.contains('x').then(|| Mapping { addresses, base, path: path.to_owned() })
    });
    code.collect()
}

pub fn is_rocm_runtime(file_name: &str) -> bool {
    RUNTIME_LIBRARIES.iter().any(|prefix| file_name.starts_with(prefix))
}

/// Wheels bundle their own, so these are often not the ones that the user installed.
pub fn rocm_libraries() -> Vec<String> {
    mapped_files().into_iter().filter(|file| is_rocm_runtime(file.name())).map(|file| file.path).collect()
}
