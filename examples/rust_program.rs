//! A Rust program that checks its own GPU work: `cargo run --example rust_program [PATH/libamdhip64.so]`
//!
//! It opens HIP as it runs, so that it builds on a machine with no ROCm. Linking to HIP works as well.

use std::error::Error;
use std::ffi::{c_int, c_void};
use std::process::ExitCode;
use std::{env, ptr};

use libloading::Library;
use rocprof_guard::Guard;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const ROUNDS: u8 = 5;
const BYTES: usize = 1 << 20;

/// HIP fills memory with a helper kernel of its own, which a contract counts only if it is asked to.
const CONTRACT: &str = r#"
    helpers = true
    min_launches = 1
    forbid = ["host-sync", "allocation"]
"#;

fn main() -> Result<ExitCode> {
    let hip = Hip::open(&env::args().nth(1).unwrap_or_else(|| "libamdhip64.so".into()))?;
    // After HIP is loaded, and before its first call.
    let guard = Guard::start()?;

    let buffer = hip.allocate()?;
    for round in 1..=ROUNDS {
        let scope = guard.scope("fill", CONTRACT)?;
        hip.fill(&buffer, round)?;
        let of_fill = scope.finish();
        hip.synchronize()?;

        let outcomes = [of_fill, guard.checkpoint()];
        if let Some(outcome) = outcomes.into_iter().find(|outcome| !outcome.is_pass()) {
            println!("round {round} did not pass:\n{outcome}");
            return Ok(outcome.verdict.into());
        }
    }
    println!("{ROUNDS} rounds passed, with {} dispatches", guard.totals()?.completed);
    Ok(ExitCode::SUCCESS)
}

/// The three HIP calls that this program makes.
struct Hip(&'static Library);

/// `BYTES` of device memory.
struct Buffer(*mut c_void);

impl Hip {
    fn open(path: &str) -> Result<Self> {
        // SAFETY: HIP's initialisers ask nothing of the caller.
        let library = unsafe { Library::new(path) }?;
        // HIP has threads and exit handlers, so it is never unloaded.
        Ok(Self(Box::leak(Box::new(library))))
    }

    fn allocate(&self) -> Result<Buffer> {
        type Malloc = unsafe extern "C" fn(*mut *mut c_void, usize) -> c_int;
        let mut memory = ptr::null_mut();
        // SAFETY: this is the function's signature, and `memory` can be written.
        require(unsafe { self.0.get::<Malloc>(b"hipMalloc")?(&mut memory, BYTES) })?;
        Ok(Buffer(memory))
    }

    fn fill(&self, buffer: &Buffer, byte: u8) -> Result {
        type Memset = unsafe extern "C" fn(*mut c_void, c_int, usize, *mut c_void) -> c_int;
        // SAFETY: this is the function's signature, the buffer has that size, and null is the default stream.
        require(unsafe {
            self.0.get::<Memset>(b"hipMemsetAsync")?(buffer.0, byte.into(), BYTES, ptr::null_mut())
        })
    }

    fn synchronize(&self) -> Result {
        // SAFETY: this is the function's signature.
        require(unsafe { self.0.get::<unsafe extern "C" fn() -> c_int>(b"hipDeviceSynchronize")?() })
    }
}

fn require(status: c_int) -> Result {
    if status == 0 { Ok(()) } else { Err(format!("HIP failed with error {status}").into()) }
}
