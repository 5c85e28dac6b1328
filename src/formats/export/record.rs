//! What the writers are given: events joined into whole rows.

use crate::event::{Copy, CounterId, Direction, Dispatch, Domain, Function, Nanos, Span, ThreadId};

pub enum Record<'a> {
    Launch {
        dispatch: &'a Dispatch,
        at: Nanos,
    },
    Kernel {
        dispatch: &'a Dispatch,
        span: Span,
    },
    /// One value for each counter, summed over its instances.
    Counters {
        dispatch: &'a Dispatch,
        span: Span,
        values: &'a [(CounterId, f64)],
    },
    Copy {
        thread: ThreadId,
        copy: &'a Copy,
        span: Span,
    },
    Call(Call<'a>),
    /// A [`Call`] follows when it is popped.
    RangePushed {
        thread: ThreadId,
        name: &'a str,
        at: Nanos,
    },
    Entered(Frame<'a>),
    Left {
        frame: Frame<'a>,
        at: Nanos,
    },
}

impl Record<'_> {
    /// False for the calls that any program linked to HIP makes, even to print its usage.
    pub fn is_work(&self) -> bool {
        !matches!(self, Self::Call(call) if call.kind.family != Family::Marker)
    }
}

/// A finished API call, mark or range.
pub struct Call<'a> {
    pub kind: Kind,
    pub operation: Operation,
    /// The user's text, for a mark or range.
    pub text: Option<&'a str>,
    pub thread: ThreadId,
    pub correlation: u64,
    pub span: Span,
}

impl Call<'_> {
    pub fn label(&self) -> &str {
        self.text.unwrap_or(self.operation.name)
    }
}

/// One call of a Python function.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub function: &'a Function,
    pub thread: ThreadId,
    pub line: u32,
    pub offset: i32,
    pub start: Nanos,
}

pub enum Annotation<'a> {
    Text(&'a str),
    Number(i64),
}

impl Frame<'_> {
    /// As rocprofiler-systems names them.
    pub fn category(&self) -> &'static str {
        if self.function.is_user_region { "user" } else { "python" }
    }

    /// All six, or none if they were not asked for.
    pub fn annotations(&self) -> impl Iterator<Item = (&'static str, Annotation<'_>)> {
        use Annotation::{Number, Text};
        self.function.annotations.into_iter().flat_map(|[arguments, locals, stack]| {
            [
                ("file", Text(&self.function.file)),
                ("line", Number(self.line.into())),
                ("lasti", Number(self.offset.into())),
                ("argcount", Number(arguments.into())),
                ("nlocals", Number(locals.into())),
                ("stacksize", Number(stack.into())),
            ]
        })
    }
}

/// Which table a call goes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Hip,
    Hsa,
    Marker,
    Gpu,
}

/// A kind of buffer record, by the number and name that rocprofv3 7.0 gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub number: u32,
    pub name: &'static str,
    pub family: Family,
}

impl Kind {
    pub const COPY: Self = Self { number: 10, name: "MEMORY_COPY", family: Family::Gpu };
    pub const DISPATCH: Self = Self { number: 11, name: "KERNEL_DISPATCH", family: Family::Gpu };

    pub fn of(domain: Domain) -> Self {
        let (number, name, family) = match domain {
            Domain::HsaCore => (1, "HSA_CORE_API", Family::Hsa),
            Domain::HsaAmd => (2, "HSA_AMD_EXT_API", Family::Hsa),
            Domain::HsaImage => (3, "HSA_IMAGE_EXT_API", Family::Hsa),
            Domain::HsaFinalize => (4, "HSA_FINALIZE_EXT_API", Family::Hsa),
            Domain::MarkerControl => (8, "MARKER_CONTROL_API", Family::Marker),
            Domain::MarkerName => (9, "MARKER_NAME_API", Family::Marker),
            Domain::HipRuntime => (21, "HIP_RUNTIME_API_EXT", Family::Hip),
            Domain::HipCompiler => (22, "HIP_COMPILER_API_EXT", Family::Hip),
            Domain::MarkerCore => (32, "MARKER_CORE_RANGE_API", Family::Marker),
        };
        Self { number, name, family }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation {
    pub number: u32,
    pub name: &'static str,
}

impl Operation {
    pub const MARK: Self = Self { number: 0, name: "roctxMarkA" };
    pub const PUSHED_RANGE: Self = Self { number: 1, name: "roctxThreadRangeA" };
    pub const STARTED_RANGE: Self = Self { number: 2, name: "roctxProcessRangeA" };
    pub const COMPLETE: Self = Self { number: 2, name: "KERNEL_DISPATCH_COMPLETE" };

    pub fn copy(direction: Direction) -> Self {
        let (number, name) = match direction {
            Direction::HostToHost => (1, "MEMORY_COPY_HOST_TO_HOST"),
            Direction::HostToDevice => (2, "MEMORY_COPY_HOST_TO_DEVICE"),
            Direction::DeviceToHost => (3, "MEMORY_COPY_DEVICE_TO_HOST"),
            Direction::DeviceToDevice => (4, "MEMORY_COPY_DEVICE_TO_DEVICE"),
        };
        Self { number, name }
    }
}
