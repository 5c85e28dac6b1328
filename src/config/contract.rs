//! What a program promises, and which findings its authors accept.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::time::Duration;

use super::Pattern;
use crate::event::{Effect, Effects, Window};
use crate::report::{Finding, Frame, RuleId};

/// One `[[contract]]`.
#[derive(Clone, Debug, Default)]
pub struct Contract {
    /// Where it was written, such as `guard.toml:12`.
    pub location: String,
    /// Without one, the contract covers the whole process.
    pub region: Option<Pattern>,
    pub when: Option<Window>,
    /// Entries of each region name that are not judged. Names that differ only in digits count as one.
    pub warmup: u64,
    pub threads: Threads,
    /// Whether `threads` was written. If not, work on other threads can leave an entry in doubt.
    pub names_threads: bool,
    /// Count and judge HIP's `__amd_rocclr_*` kernels like any other.
    pub helpers: bool,
    pub launches: Vec<(Pattern, Bounds<u64>)>,
    /// `min_launches` and `max_launches`: all kernels but HIP's helpers.
    pub total_launches: Bounds<u64>,
    pub only_kernels: Option<Vec<Pattern>>,
    pub never_kernels: Vec<Pattern>,
    pub max_scratch_bytes: Option<u64>,
    pub max_kernel_time: Option<Duration>,
    pub counters: Vec<CounterBound>,
    /// `at_most`, and `forbid` as a budget of 0.
    pub budgets: BTreeMap<Effect, u64>,
    /// Exempt from the contracts of enclosing regions.
    pub allow: Effects,
    pub calls: Vec<CallBound>,
    /// An entry must release the memory and handles that it makes.
    pub no_leaks: bool,
    /// Whether the baseline covers this region. If no contract says so, it covers every region.
    pub baseline: bool,
    /// Nobody wrote it: it stands for a baseline that no contract asks for.
    pub is_implied: bool,
}

impl Contract {
    /// Whether it fails if nothing is launched.
    pub fn asks_for_launches(&self) -> bool {
        let mut bounds = self.launches.iter().map(|(_, bounds)| bounds).chain([&self.total_launches]);
        bounds.any(|bounds| !bounds.contains(0))
    }

    /// Whether it neither asserts nor allows anything.
    pub fn is_blank(&self) -> bool {
        !self.needs_gpu() && self.calls.is_empty() && self.allow.is_empty()
    }

    pub fn kernel_patterns(&self) -> impl Iterator<Item = &Pattern> {
        let counted = self.launches.iter().map(|(pattern, _)| pattern);
        counted.chain(self.only_kernels.iter().flatten()).chain(&self.never_kernels)
    }

    pub fn counts_launches(&self) -> bool {
        !self.launches.is_empty() || !self.total_launches.is_unbounded()
    }

    /// Whether one dispatch can break it.
    pub fn judges_each_kernel(&self) -> bool {
        self.only_kernels.is_some()
            || !self.never_kernels.is_empty()
            || self.max_scratch_bytes.is_some()
            || self.needs_completions()
    }

    /// Whether it bounds what is known only once a kernel has run.
    pub fn needs_completions(&self) -> bool {
        self.max_kernel_time.is_some() || !self.counters.is_empty()
    }

    pub fn looks_at_launches(&self) -> bool {
        self.needs_kernel_names() || self.counts_launches()
    }

    pub fn needs_kernel_names(&self) -> bool {
        self.baseline || !self.launches.is_empty() || self.judges_each_kernel()
    }

    /// Whether launch calls cannot stand in for dispatches. HIP's helper kernels show in no call.
    pub fn needs_dispatches(&self) -> bool {
        let mut patterns = self.never_kernels.iter().chain(self.launches.iter().map(|(pattern, _)| pattern));
        self.needs_completions()
            || (self.helpers && self.looks_at_launches())
            || patterns.any(Pattern::names_helper)
    }

    /// Whether it budgets an effect that only HIP calls and their arguments show.
    pub fn needs_call_effects(&self) -> bool {
        self.budgets.keys().any(|&effect| effect != Effect::CodeLoad)
    }

    /// Whether it asserts anything of the GPU. `calls` and `allow` do not.
    pub fn needs_gpu(&self) -> bool {
        self.looks_at_launches() || !self.budgets.is_empty() || self.no_leaks
    }
}

/// The threads whose work counts against a region.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Threads {
    /// The thread that opened it.
    Own,
    /// That one and PyTorch's autograd threads, which run the backward pass for it.
    #[default]
    Autograd,
    All,
}

/// Both ends are inclusive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bounds<T> {
    pub min: Option<T>,
    pub max: Option<T>,
}

impl<T: Copy + PartialOrd> Bounds<T> {
    pub fn exactly(value: T) -> Self {
        Self { min: Some(value), max: Some(value) }
    }

    pub fn contains(&self, value: T) -> bool {
        self.min.is_none_or(|min| value >= min) && self.max.is_none_or(|max| value <= max)
    }

    pub fn is_unbounded(&self) -> bool {
        self.min.is_none() && self.max.is_none()
    }
}

impl<T: Display + PartialEq> Display for Bounds<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.min, &self.max) {
            (Some(min), Some(max)) if min == max => write!(out, "{min}"),
            (Some(min), Some(max)) => write!(out, "{min} to {max}"),
            (Some(min), None) => write!(out, "at least {min}"),
            (None, Some(max)) => write!(out, "at most {max}"),
            (None, None) => write!(out, "any number"),
        }
    }
}

/// Holds for each dispatch: `counters = { SQ_WAVES = { min = 1, max = 64, kernel = "gemm" } }`.
#[derive(Clone, Debug)]
pub struct CounterBound {
    pub counter: String,
    pub kernel: Option<Pattern>,
    pub bounds: Bounds<f64>,
}

/// On Python calls: `calls = { run = 5, fib = { count = 885, depth = { max = 10 }, at_depth = { 1 = 5 } } }`.
#[derive(Clone, Debug)]
pub struct CallBound {
    pub function: Pattern,
    pub count: Bounds<u64>,
    /// Holds for each call. Depth counts from 0, as in the call tree.
    pub depth: Bounds<u64>,
    pub at_depth: Vec<(u64, Bounds<u64>)>,
}

/// One `[[suppress]]`. A finding must match all that it gives.
#[derive(Clone, Debug)]
pub struct Suppression {
    pub location: String,
    pub rule: RuleId,
    pub reason: String,
    pub arch: Option<Pattern>,
    pub kernel: Option<Pattern>,
    pub region: Option<Pattern>,
    pub counter: Option<Pattern>,
    /// The HIP call.
    pub call: Option<Pattern>,
    /// A function, a source file and a library. Each must be somewhere in the finding's stack.
    pub frame: Option<Pattern>,
    pub file: Option<Pattern>,
    pub library: Option<Pattern>,
}

impl Suppression {
    pub fn matches(&self, finding: &Finding) -> bool {
        let fits = |pattern: &Option<Pattern>, name: &Option<String>| {
            pattern.as_ref().is_none_or(|pattern| name.as_ref().is_some_and(|name| pattern.matches(name)))
        };
        let in_stack = |pattern: &Option<Pattern>, part: fn(&Frame) -> Option<&String>| {
            let mut names = finding.frames.iter().filter_map(part);
            pattern.as_ref().is_none_or(|pattern| names.any(|name| pattern.matches(name)))
        };
        let place = &finding.place;
        self.rule == finding.rule
            && fits(&self.arch, &place.arch)
            && fits(&self.kernel, &place.kernel)
            && fits(&self.region, &place.region)
            && fits(&self.counter, &place.counter)
            && fits(&self.call, &place.call)
            && in_stack(&self.frame, |frame| frame.function.as_ref())
            && in_stack(&self.file, |frame| frame.source.as_ref().map(|(file, _)| file))
            && in_stack(&self.library, |frame| frame.library.as_ref().map(|(path, _)| path))
    }
}
