//! What reading kernels' arguments costs: `cargo bench --bench arguments`.

#[path = "../tests/it/hip/image.rs"]
mod image;

use std::hint::black_box;
use std::time::Duration;

use rocprof_guard::hip::{Layout, Layouts};

const KERNELS: usize = 30_000;
const MAX_READ_TIME: Duration = Duration::from_millis(50);
const MAX_READ_BYTES: u64 = 20_000_000;
const LAUNCHES: u32 = 10_000_000;

fn resident_bytes() -> u64 {
    let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
    pages.split(' ').nth(1).unwrap().parse::<u64>().unwrap() * 4096
}

/// The thread's own time, which a busy machine does not inflate.
fn cpu_time(work: impl FnOnce()) -> Duration {
    let now = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: it writes one `timespec`.
        unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    };
    let start = now();
    work();
    now() - start
}

fn read_code_object() -> bool {
    let parameters =
        [("global_buffer", 8), ("global_buffer", 8), ("global_buffer", 8), ("by_value", 4), ("by_value", 32)];
    let image = image::code_object((0..KERNELS).map(|number| (format!("_Z{number:0>150}"), &parameters[..])));
    let (before, mut layouts) = (resident_bytes(), Layouts::default());
    let time = cpu_time(|| layouts = Layouts::read(&image.as_slice()));
    let bytes = resident_bytes().saturating_sub(before);
    assert_eq!(layouts.iter().count(), KERNELS);
    println!(
        "{KERNELS} kernels in a note of {} MB: {time:.1?}, {:.1} MB",
        image.len() / 1_000_000,
        bytes as f64 / 1e6
    );
    time <= MAX_READ_TIME && bytes <= MAX_READ_BYTES
}

fn read_arguments() {
    let (layout, values) = (Layout::from_sizes([4, 8, 8, 8]), [1, 0x7f00_0000_0000_u64, 0x7f00_0000_1000, 0]);
    let list = values.each_ref();
    let time = cpu_time(|| {
        for _ in 0..LAUNCHES {
            let list = black_box(&list);
            black_box(&black_box(&layout).pointers(|of, _| *list[of.position as usize]));
        }
    });
    println!("three pointers of a launch: {:.1} ns", time.as_nanos() as f64 / f64::from(LAUNCHES));
}

fn main() {
    read_arguments();
    assert!(read_code_object(), "a target was missed");
}
