//! The vocabulary that everything shares.
//!
//! Live callbacks, Python calls and files on disk all become [`Event`]s. A source sends them with cause
//! before effect: an agent, kernel, counter or function before its first use, an enqueue before its completion.
//! Events that occur per dispatch or per call own no heap memory, so sending one never allocates.

mod activity;
mod call;
mod dispatch;
mod hip;
mod kernel;
mod launch;
mod name;
mod source;

pub use activity::{Activity, OpenCall, Task, TaskKind};
pub use call::{ApiCall, Domain, Effect, Effects, Function, SourceLine};
pub use dispatch::{Agent, Copy, Counter, Counting, Direction, Dispatch, Origin, Span, Window};
pub use hip::*;
pub use kernel::{CodeObject, HELPER_PREFIX, KernelSymbol, demangle, is_helper};
pub use launch::*;
pub use name::{AUTOGRAD_PREFIX, Name};
pub use source::{Coverage, Evidence, Source, coverage_of};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident($raw:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub struct $name(pub $raw);

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(out)
            }
        }
    )*};
}

ids! {
    /// Counts from 1 across all queues and GPUs of a process.
    DispatchId(u64);
    /// One loaded copy of a kernel. The SDK gives 0 for a kernel that it does not know.
    KernelId(u64);
    /// The SDK's opaque handle of a CPU or GPU.
    AgentId(u64);
    /// An HSA queue. Several HIP streams can share one.
    QueueId(u64);
    /// The operating system's id of a thread.
    ThreadId(u32);
    /// A hardware counter. Its handle can differ between GPUs.
    CounterId(u64);
    /// An instantiated graph: its `hipGraphExec_t`.
    GraphId(u64);
    /// What `roctxRangeStart` returned.
    RangeId(u64);
    /// Pairs a copy's beginning with its end. The source makes it up.
    CopyId(u64);
    /// A Python function or user region. The source numbers them densely from 0.
    FunctionId(u32);
    /// A call stack, which its source stores once. 0 is no stack.
    StackId(u32);
}

/// Nanoseconds on `CLOCK_BOOTTIME`, the SDK's clock. It is 0 where nothing needed the clock to be read.
pub type Nanos = u64;

/// One thing that the watched program did.
#[derive(Clone, Debug)]
pub enum Event {
    Agent(Box<Agent>),
    Kernel(Box<KernelSymbol>),
    /// The counters that each counted dispatch on this GPU must report.
    CounterSet {
        agent: AgentId,
        counters: Vec<Counter>,
    },
    /// Counters were asked for and cannot be had, on one GPU or on all.
    CountersUnavailable {
        agent: Option<AgentId>,
        reason: String,
    },

    Enqueued {
        dispatch: Dispatch,
        origin: Origin,
        window: Window,
        counting: Counting,
        at: Nanos,
    },
    Completed {
        dispatch: Dispatch,
        span: Span,
    },
    /// Part of a counter record. Values of one counter add up, so a source may send each instance or
    /// their sum, as long as it hides no NaN or negative instance in a sum.
    CounterValue {
        dispatch: DispatchId,
        counter: CounterId,
        value: f64,
    },
    /// Ends the counter record whose values came before it.
    Counted {
        dispatch: Dispatch,
        span: Span,
    },
    /// Profiling was paused or resumed.
    Gate(Window),

    Call(HipCall),
    /// A copy that is about to be made with a freed address that the host cannot read. HIP may crash in it.
    RiskyCopy {
        call: Box<HipCall>,
        address: u64,
    },
    /// A GPU was given this memory through HSA, outside any HIP call. `epoch` is as in [`HipCall::epoch`].
    MappedBelowHip {
        address: u64,
        bytes: u64,
        epoch: u32,
    },
    UnmappedBelowHip {
        address: u64,
    },
    /// Kernels can use any host memory, as with XNACK.
    HostMemoryReachable,
    /// A call is about to give HIP a stream, event or graph that may have been destroyed.
    AboutToUse {
        function: &'static HipFunction,
        thread: ThreadId,
        stack: StackId,
        handle: u64,
    },
    /// Red zones were checked during a call of `function`, or else at a checkpoint or the exit.
    RedZoneWritten {
        damage: Damage,
        function: Option<&'static HipFunction>,
        thread: ThreadId,
        stack: StackId,
    },
    /// All kernels so far have run, and all red zones have been checked since.
    RedZonesChecked,
    /// The name of the kernel that calls mean by this id. It comes before any dispatch that they make.
    KernelNamed {
        id: KernelId,
        name: &'static str,
    },
    /// The kernel that calls mean by this id has a stack whose size only its dispatches show.
    DynamicStack(KernelId),
    /// The process has loaded this framework, which waits for the GPU without calling HIP.
    WaitsOutsideHip(&'static str),
    /// The test that the process runs from now on.
    Test(Option<Name>),
    /// What a HIP call did, from a file that keeps no arguments.
    Effects {
        thread: ThreadId,
        call: &'static str,
        effects: Effects,
        at: Nanos,
    },
    /// A code object was loaded, which is the effect [`Effect::CodeLoad`].
    CodeLoaded {
        thread: ThreadId,
        stack: StackId,
        object: Box<CodeObject>,
    },
    /// A `__managed__` variable was given its memory.
    ManagedVariable {
        address: u64,
        bytes: u64,
    },
    CodeUnloaded {
        load_base: u64,
    },
    /// A DMA engine is being given the [`Task`] with this id.
    CopyQueued {
        id: u64,
        thread: ThreadId,
    },
    CopyBegan {
        thread: ThreadId,
        copy: Copy,
    },
    CopyEnded {
        thread: ThreadId,
        copy: Copy,
        span: Span,
    },

    RangePushed {
        thread: ThreadId,
        name: Name,
        at: Nanos,
    },
    RangePopped {
        thread: ThreadId,
        at: Nanos,
    },
    RangeStarted {
        thread: ThreadId,
        range: RangeId,
        name: Name,
        at: Nanos,
    },
    RangeStopped {
        thread: ThreadId,
        range: RangeId,
        at: Nanos,
    },

    Function {
        id: FunctionId,
        function: Box<Function>,
    },
    /// `offset` is the frame's bytecode offset and `line` its line, where annotations ask for them.
    FunctionEntered {
        thread: ThreadId,
        function: FunctionId,
        line: u32,
        offset: i32,
        at: Nanos,
    },
    FunctionLeft {
        thread: ThreadId,
        at: Nanos,
    },

    /// Sent when a thread first makes a traced call, and again if its name changes.
    ThreadNamed {
        thread: ThreadId,
        name: Name,
    },
    ThreadEnded {
        thread: ThreadId,
    },

    /// A finished call or a mark. Only exports use it.
    Api(ApiCall),
    /// A memory fault or queue error.
    Fault {
        agent: Option<AgentId>,
        address: Option<u64>,
        reason: String,
    },
    /// The program began to exit. Work that other threads launch from here on need not finish.
    ExitBegan,
    /// This many events were lost on the way. A source sends it before any event that follows the loss.
    Dropped(u64),
}

// The queue holds events by value, and each further cache line is paid on every launch.
const _: () = assert!(size_of::<Event>() <= 96);

impl RangeId {
    /// The guard's own ids, for the calls of Python functions that `run` follows. ROCTx counts its ids from 1.
    const FIRST_CALL: u64 = 1 << 62;

    pub fn of_call(number: u64) -> Self {
        Self(Self::FIRST_CALL + number)
    }

    pub fn is_call(self) -> bool {
        self.0 >= Self::FIRST_CALL
    }
}
