//! What some releases and packages of the SDK need before the guard can use them.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::library::Library;

const FIRST_SDK_WITH_WAITING_THREADS: u32 = 10_300;
const WAITING_THREADS: &str = "ROCPROFILER_ASYNC_SIGNAL_HANDLER_THREADS";
/// HIP's default for `GPU_MAX_HW_QUEUES`.
const QUEUES_PER_GPU: usize = 4;

/// From 1.3 the SDK waits for each batch of kernels on a thread of a pool, which it sizes for the queues of one GPU.
/// Kernels on more GPUs that wait for each other, as those of a collective do, then deadlock.
pub fn size_waiting_threads(library: &Library, gpus: usize) {
    let is_chosen = env::var_os(WAITING_THREADS).is_some_and(|value| !value.is_empty());
    if library.version < FIRST_SDK_WITH_WAITING_THREADS || gpus < 2 || is_chosen {
        return;
    }
    let queues = env::var("GPU_MAX_HW_QUEUES").ok().and_then(|value| value.trim().parse::<u16>().ok());
    let threads = gpus * queues.map_or(QUEUES_PER_GPU, usize::from).max(1);
    // SAFETY: it is not safe from a `getenv` on another thread, but the SDK has no other way to be told, and calls
    // `setenv` itself at this stage of its start.
    unsafe { env::set_var(WAITING_THREADS, threads.to_string()) };
}

/// The SDK aborts the program at the first question about counters if it has no definitions, as in PyTorch's wheels.
pub fn require_counter_definitions(library: &Library) -> Result<(), String> {
    // The SDK goes by the path that it was loaded from, with no link followed.
    let of_sdk = || Some(library.loaded_from.parent()?.parent()?.join("share/rocprofiler-sdk"));
    let named = env::var_os("ROCPROFILER_METRICS_PATH").map(PathBuf::from);
    let is_needed = named.is_some() || !library.identity.is_simulated;
    match named.or_else(of_sdk).filter(|folder| is_needed && !has_definitions(folder)) {
        None => Ok(()),
        Some(folder) => Err(format!(
            "the SDK has no counter definitions in {}; set ROCPROFILER_METRICS_PATH to the share/rocprofiler-sdk \
             folder of the same ROCm release",
            folder.display()
        )),
    }
}

/// The file has had more than one name.
fn has_definitions(folder: &Path) -> bool {
    let mut files = fs::read_dir(folder).into_iter().flatten().flatten();
    files.any(|file| file.path().extension().is_some_and(|extension| extension == "yaml"))
}
