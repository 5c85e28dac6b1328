//! The guard's `host-sync` against what HIP does behind a slow kernel.

use std::collections::HashMap;
use std::{env, fs};

use rocprof_guard::check::Checker;
use rocprof_guard::config::Rules;
use rocprof_guard::event::{
    Event, Evidence, Geometry, HipCall, Launch, MemoryKind, Name, Op, Role, Source, ThreadId,
};
use rocprof_guard::hip::{self, Naming, Process};
use rocprof_guard::report::{Ending, Report};

use super::wait_cases::{preparations, script};
use crate::real_sdk::rig::{self, Need};
use crate::support::{Run, project, skip};

/// What `examples/scenes/waits.hip` printed with HIP 7.2.4 on two virtual GPUs. `STORE_HIP_FACTS=1` writes it anew.
const STORED: &str = "tests/fixtures/hip/waits.txt";
const NO_SYNC: &str = "[[contract]]\nregion = 're:.*'\nforbid = ['host-sync']";
/// A report keeps 100 findings of a rule apart, and a case can have two.
const BATCH: usize = 50;
const THREAD: ThreadId = ThreadId(1);

fn name(line: &str) -> &str {
    line.split(':').next().unwrap()
}

/// What the guard says of each case, in the words of the timing program.
fn verdicts(cases: &[String], report: &Report) -> Vec<String> {
    let verdict = |case: &str| {
        let mut findings =
            report.findings.iter().filter(|finding| finding.place.region.as_deref() == Some(case));
        match findings.find_map(|finding| finding.rule.as_str().strip_prefix("contract-")) {
            Some("forbidden") => "waits",
            Some(other) => other,
            None => "returns",
        }
    };
    cases.iter().map(|case| format!("{}: {}", name(case), verdict(name(case)))).collect()
}

#[track_caller]
fn assert_agree(guard: &[String], hip: &[String]) {
    assert_eq!(guard.len(), hip.len());
    let wrong = guard.iter().zip(hip).filter(|(guard, hip)| guard != hip);
    let wrong: Vec<_> = wrong.map(|(guard, hip)| format!("HIP: {hip}; the guard: {guard}")).collect();
    assert!(wrong.is_empty(), "{} disagree:\n{}", wrong.len(), wrong.join("\n"));
}

fn stored() -> Vec<String> {
    fs::read_to_string(project(STORED)).unwrap().lines().map(str::to_owned).collect()
}

/// Plays a script to a checker. Each call succeeds, and what it makes has a new address.
struct Player {
    checker: Checker,
    memory: Memory,
    /// The address of each variable.
    variables: HashMap<String, u64>,
    /// The first free address of each pool, and the size of its last allocation.
    pools: HashMap<u64, (u64, u64)>,
    made: u64,
}

#[derive(Default)]
struct Memory(HashMap<u64, u64>);

impl Process for Memory {
    fn word(&self, address: u64) -> Option<u64> {
        (address != 0).then(|| self.0.get(&address).copied().unwrap_or(0))
    }

    fn half_word(&self, address: u64) -> Option<u32> {
        self.word(address & !7).map(|word| (word >> (address % 8 * 8)) as u32)
    }

    fn has_succeeded(&self) -> bool {
        true
    }

    fn launch(&self, _: u64, _: u64, _: u64, _: Geometry) -> Launch {
        Launch::default()
    }

    fn note(&self, _: Naming) {}
}

impl Player {
    fn new() -> Self {
        let coverage = Evidence::Calls | Evidence::Effects | Evidence::Ranges;
        let checker = Checker::new(&Rules::parse(NO_SYNC, "guard.toml").unwrap(), Source::Live, coverage);
        let (memory, variables, pools) = Default::default();
        let mut player = Self { checker, memory, variables, pools, made: 0 };
        let address = player.words(&mut ["managed_variable"].into_iter())[0];
        player.checker.feed(&Event::ManagedVariable { address, bytes: 8 << 20 });
        player
    }

    fn new_address(&mut self) -> u64 {
        self.made += 1;
        self.made << 32
    }

    fn store(&mut self, address: u64, word: u64) {
        self.memory.0.insert(address, word);
    }

    /// The address of a variable, which holds a new address at first.
    fn variable(&mut self, name: &str) -> u64 {
        self.variables.get(name).copied().unwrap_or_else(|| {
            let (address, value) = (self.new_address(), self.new_address());
            self.store(address, value);
            *self.variables.entry(name.to_owned()).or_insert(address)
        })
    }

    fn words<'a>(&mut self, tokens: &mut impl Iterator<Item = &'a str>) -> Vec<u64> {
        let mut words = Vec::new();
        while let Some(token) = tokens.next().filter(|&token| token != "]") {
            words.push(if token == "[" {
                let (fields, address) = (self.words(tokens), self.new_address());
                fields.iter().zip(0..).for_each(|(&field, index)| self.store(address + 8 * index, field));
                address
            } else if let Some(result) = token.strip_prefix('&') {
                self.variables.remove(result);
                self.variable(result)
            } else if let Ok(number) = token.parse() {
                number
            } else {
                let (variable, offset) = token.split_once('+').unwrap_or((token, "0"));
                let address = self.variable(variable);
                self.memory.word(address).unwrap() + offset.parse::<u64>().unwrap()
            });
        }
        words
    }

    /// Allocations of one size in a row get the same address, since the script frees between them.
    fn pool_address(&mut self, pool: u64, bytes: u64) -> u64 {
        let start = self.new_address() + 256;
        let (next, last) = self.pools.entry(pool).or_insert((start, 0));
        if std::mem::replace(last, bytes) != bytes {
            *next += bytes;
        }
        *next - bytes
    }

    fn run(&mut self, calls: &str) {
        for mut tokens in calls.split(';').map(str::split_whitespace) {
            let Some(name) = tokens.next() else { continue };
            let (function, words) = (hip::function(name).unwrap(), self.words(&mut tokens));
            assert!(words.len() <= function.words(), "{name} is given too many words");
            if let (_, Op::Allocate { kind: MemoryKind::StreamOrdered, bytes, .. }) =
                function.decode(&words, &self.memory)
            {
                let address =
                    self.pool_address(function.word("mem_pool").map_or(0, |pool| words[pool]), bytes);
                self.store(words[0], address);
            }
            let (stream, op) = function.decode(&words, &self.memory);
            if let Op::Allocate { kind: MemoryKind::Variable, address, .. } = op {
                // The code object that holds it.
                let object =
                    Op::Allocate { kind: MemoryKind::Variable, address: address - 4096, bytes: 9 << 20 };
                self.checker.feed(&Event::Call(HipCall::new(&function.call, THREAD, object)));
            }
            self.checker.feed(&Event::Call(HipCall { stream, ..HipCall::new(&function.call, THREAD, op) }));
        }
    }

    fn play(&mut self, line: &str) {
        let (name, calls) = line.split_once(':').unwrap();
        let mut parts = calls.split('|');
        self.run(parts.next().unwrap());
        let Some(timed) = parts.next() else { return };
        self.run("hipLaunchKernel kernel 1 1 1 1 0 0 stream; hipEventRecord done stream");
        self.checker.feed(&Event::RangePushed { thread: THREAD, name: Name::new(name), at: 0 });
        self.run(timed);
        self.checker.feed(&Event::RangePopped { thread: THREAD, at: 0 });
        self.run("hipSetDevice 1; hipDeviceSynchronize; hipSetDevice 0; hipDeviceSynchronize");
        self.run(parts.next().unwrap_or_default());
    }
}

fn play(cases: &[String]) -> Vec<String> {
    let mut player = Player::new();
    preparations().iter().chain(cases).for_each(|line| player.play(line));
    verdicts(cases, &player.checker.report(Ending::Finalized))
}

#[test]
fn host_sync_agrees_with_the_stored_timings() {
    assert_agree(&script().chunks(BATCH).flat_map(play).collect::<Vec<_>>(), &stored());
}

#[test]
fn an_async_copy_between_linked_gpus_does_not_wait() {
    let case = "linked: hipDeviceEnablePeerAccess 1 0 | hipMemcpyPeerAsync peer 1 device 0 64 stream";
    assert_eq!(play(&[case.to_owned()]), ["linked: returns"]);
}

#[test]
fn closing_imported_memory_waits_and_opening_it_weakens_nothing() {
    let open = "hipIpcOpenMemHandle &p";
    let cases = [
        format!("close: {open} | hipIpcCloseMemHandle p"),
        format!("download: {open} | hipMemcpyAsync pageable device 64 2 stream"),
        format!("fill: {open} | hipMemset p+64 0 64"),
    ];
    assert_eq!(play(&cases), ["close: waits", "download: waits", "fill: unexamined"]);
}

#[test]
fn every_function_that_copies_fills_frees_or_waits_is_timed() {
    // Each needs a second process or a texture, ends the run, is refused by HIP, or is newer than HIP 7.2.
    let untimed = [
        "hipIpcCloseMemHandle",
        "hipDeviceReset",
        "hipCtxSynchronize",
        "hipFreeMipmappedArray",
        "hipMipmappedArrayDestroy",
        "hipExecutionCtxSynchronize",
        "hipExtMemcpyBatchAsync",
        "hipDestroyTextureObject",
        "hipTexObjectDestroy",
        "hipDestroySurfaceObject",
    ];
    let script = script().join(" ").replace(';', " ") + " ";
    let is_judged = |role| matches!(role, Role::Copy | Role::Fill | Role::Free | Role::Wait | Role::Query);
    let names =
        hip::functions().filter(|function| is_judged(function.call.role)).map(|function| function.call.name);
    let missing: Vec<_> = names
        .filter(|name| {
            !name.ends_with("_spt") && !untimed.contains(name) && !script.contains(&format!("{name} "))
        })
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}

/// `kernels` has the number of slow kernels for each try.
fn with_script(run: Run, cases: &[String], kernels: &str) -> Run {
    let script = [&preparations(), cases].concat().join("\n");
    run.env("VGPU_COUNT", "2").file("script", script).play("waits", "script").words(kernels)
}

fn time(cases: &[String], kernels: &str) -> Vec<String> {
    let ran = with_script(rig::on_gpu().env("VGPU_KERNEL_NS", "10000000"), cases, kernels).exits(0);
    ran.stdout.lines().filter(|line| !line.ends_with(": prepared")).map(str::to_owned).collect()
}

#[test]
fn host_sync_agrees_with_timings_on_the_real_sdk() {
    if !rig::has(Need::Sdk) {
        return;
    }
    if time(&[], "1") == ["the second GPU: unprepared"] {
        return skip("it needs two GPUs");
    }
    let (mut guard, mut hip) = (Vec::new(), Vec::new());
    for cases in script().chunks(BATCH) {
        let said = verdicts(cases, &with_script(rig::alone().rules(NO_SYNC), cases, "1").run().report());
        let mut timed = time(cases, "2");
        // On a busy machine, a call can outlast the kernels without waiting for them.
        for ((case, said), timed) in cases.iter().zip(&said).zip(&mut timed) {
            if said != timed && timed.ends_with(": waits") {
                *timed = time(std::slice::from_ref(case), "10 100").remove(0);
            }
        }
        guard.extend(said);
        hip.extend(timed);
    }
    if env::var_os("STORE_HIP_FACTS").is_some() {
        fs::write(project(STORED), hip.join("\n") + "\n").unwrap();
    }
    assert_agree(&guard, &hip);
}
