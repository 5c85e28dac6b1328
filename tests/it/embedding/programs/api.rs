//! The Rust API, in a program that links to the simulator. It breaks one contract of the process.

use std::ffi::{c_char, c_int};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use rocprof_guard::{Error, Guard, Listener, Verdict};

#[link(name = "rocprof_sim")]
unsafe extern "C" {
    fn sim_launch(name: *const c_char) -> c_int;
}

const PATIENT: Duration = Duration::from_secs(100);

fn launch(times: u32) {
    // SAFETY: the name is a C string.
    (0..times).for_each(|_| assert_eq!(unsafe { sim_launch(c"add".as_ptr()) }, 0));
}

fn main() {
    if std::env::args().any(|argument| argument == "hip-first") {
        launch(1);
    }
    let region = "a name that is too long for the buffer on the stack ".repeat(2);
    let guard = match Guard::start_with_rules(&format!("[[contract]]\nregion = '{region}'\nmax_launches = 1")) {
        Ok(guard) => guard,
        Err(error) => return println!("{error:?}"),
    };
    assert!(matches!(guard.scope("bad", "max_lunches = 1"), Err(Error::Invalid(text)) if text.contains("max_launches")));

    let scope = guard.scope("nul\0", "never_kernels = ['add']").unwrap();
    launch(1);
    let outcome = scope.finish();
    assert_eq!(outcome.verdict, Verdict::Fail);
    let finding = &outcome.findings[0];
    assert_eq!((finding.rule.as_str(), finding.kernel.as_deref()), ("contract-kernel", Some("add")));
    assert_eq!(outcome.to_string(), finding.to_string());
    assert!(outcome.json().contains(finding.json()));
    guard.checkpoint_within(PATIENT).assert_pass();

    let _panics = guard.listen(|_| panic!("in a callback")).unwrap();
    let (sender, heard) = mpsc::channel();
    let own: Arc<Mutex<Option<Listener>>> = Arc::default();
    let shared = own.clone();
    let listener = guard.listen(move |finding| {
        drop(shared.lock().unwrap().take());
        sender.send((finding.rule.clone(), guard.totals().unwrap().enqueued)).unwrap();
    });
    *own.lock().unwrap() = Some(listener.unwrap());

    let before = guard.totals().unwrap().enqueued;
    let step = guard.region(&region);
    launch(2);
    drop(step);
    assert_eq!(guard.checkpoint_within(PATIENT).verdict, Verdict::Fail);
    assert_eq!(heard.iter().collect::<Vec<_>>(), [("contract-launches".to_owned(), before + 2)]);
    println!("done");
}
