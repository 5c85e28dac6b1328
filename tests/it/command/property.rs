//! Whatever a job does to the output and temporary folders, and however its processes end, an error in any of them
//! never gives status 0. With no error and no process cut short, the same harm gives a pass.

use std::thread;

use super::shell;

const SEEDS: u64 = 60;
const THREADS: u64 = 2;

/// `$D` is the folder that the guard was given, or the temporary one.
const HARMS: [&str; 9] = [
    "rm -rf $D",
    "rm -rf out tmp/*",
    "rm -f $D/*.guard.json",
    "for file in $D/*.json; do test -f $file && truncate -c -s 9 $file; done",
    "for file in $D/*.guard.json; do test -f $file && sed -i s/error/warning/ $file; done",
    "rm -rf $D; touch $D",
    "rm -rf $D; ln -s /nowhere $D",
    "mv $D $(mktemp -u moved.XXXXXX)",
    "chmod 0 $D; $SIM plain 1; chmod 700 $D",
];

/// A fault of the simulator's, if any, and a script. One shows as it happens, one at once, one only at the end.
const ERRORS: [(&str, &str); 3] = [
    ("", "range step { launch; sync }"),
    ("corrupt-queue@1", "launch; sync"),
    ("gap@2", "launch add 3; sync"),
];
const ORDERLY_ENDS: [&str; 4] = ["exit 0", "exit 3", "_exit 0", "raise 15"];
const SUDDEN_ENDS: [&str; 3] = ["raise 9", "raise 6", "raise 1"];
const STARTS: [&str; 4] = ["WORKER", "WORKER 2>/dev/null", "WORKER &", "$GUARD run -- env WORKER"];

fn job(random: &mut fastrand::Rng, has_error: bool) -> String {
    let mut steps: Vec<String> =
        (0..random.u32(1..4)).map(|_| random.choice(HARMS).unwrap().into()).collect();
    let mut add_worker = |random: &mut fastrand::Rng, (fault, script): (&str, &str), ends: &[&str]| {
        let worker = format!("SIM_FAULT={fault} $SIM script '{script}; {}'", random.choice(ends).unwrap());
        steps.push(random.choice(STARTS).unwrap().replace("WORKER", &worker));
    };
    for _ in 0..random.u32(1..3) {
        add_worker(random, ("", "launch add 2; sync"), &ORDERLY_ENDS);
    }
    if has_error {
        let error = random.choice(ERRORS).unwrap();
        add_worker(random, error, &[&ORDERLY_ENDS[..], &SUDDEN_ENDS].concat());
    }
    random.shuffle(&mut steps);
    format!(
        "D=$ROCPROF_GUARD_OUTPUT\n$SIM script 'range step {{ launch }}; sync'\n{}\nwait; true",
        steps.join("\n")
    )
}

fn check(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let has_error = !seed.is_multiple_of(3);
    let flags = if random.bool() { "--output out" } else { "" };
    let run = shell(&format!("mkdir tmp; TMPDIR=$PWD/tmp exec $GUARD run {flags} -- sh -c \"$JOB\""));
    let run = run.rules("[[contract]]\nregion = 'step'\nforbid = ['host-sync']");
    let ran = run.env("JOB", job(&mut random, has_error)).run();
    let expected: &[i32] = if has_error { &[86, 87] } else { &[0] };
    assert!(expected.contains(&ran.status), "seed {seed}{ran}");
}

#[test]
fn an_error_in_any_process_never_gives_status_0() {
    thread::scope(|scope| {
        for first in 0..THREADS {
            scope.spawn(move || (first..SEEDS).step_by(THREADS as usize).for_each(check));
        }
    });
}
