//! What the rules about memory share: the bytes that a copy or fill touches, and how findings describe an address.

use crate::event::{Access, Extent, GraphOp, HipCall, MemoryKind, Op, Pitch, Pointer, PointerKind, Side};
use crate::report::words::size;
use crate::report::{Finding, Place};
use crate::state::{Allocation, KernelIndex, Node, State};

/// A base pointer for indices that start above 0 is taken to lie at most this far before its buffer.
const MAX_BYTES_BEFORE: u64 = 4096;

/// One end of a copy, or a fill.
#[derive(Clone, Copy)]
pub struct Operand {
    pub address: u64,
    /// From its first byte to its last, with the gaps between rows.
    pub bytes: u64,
    pub side: Side,
    /// "reads" or "writes".
    pub verb: &'static str,
    /// None for a single row.
    pub pitch: Option<Pitch>,
}

impl Operand {
    fn new(address: u64, extent: &Extent, side: Side, is_source: bool) -> Option<Self> {
        if side == Side::Opaque || address == 0 || extent.bytes() == 0 {
            return None;
        }
        let rows = extent.rows.as_deref();
        let pitch = rows.map(|rows| if is_source { rows.from } else { rows.to });
        let verb = if is_source { "reads" } else { "writes" };
        Some(Self { address, bytes: extent.span(pitch.unwrap_or_default()), side, verb, pitch })
    }

    /// None for an empty copy, and for an array or a symbol, whose address the call does not give.
    #[inline]
    pub fn of(op: &Op) -> impl Iterator<Item = Self> {
        let ends = match op {
            Op::Copy(copy) => [
                Self::new(copy.to, &copy.extent, copy.to_side, false),
                Self::new(copy.from, &copy.extent, copy.from_side, true),
            ],
            Op::Fill { address, extent, .. } => [Self::new(*address, extent, Side::Device, false), None],
            _ => [None, None],
        };
        ends.into_iter().flatten()
    }

    /// All that a call asks for, whether or not HIP does it.
    pub fn asked_by(op: &Op) -> Vec<Self> {
        match op {
            Op::Several { parts, .. } => parts.iter().flat_map(|(_, part)| Self::of(part)).collect(),
            Op::Graph(GraphOp::AddNode { work, .. } | GraphOp::SetNode { work, .. }) => {
                Self::of(work).collect()
            }
            op => Self::of(op).collect(),
        }
    }
}

/// Whether a kernel's pointer into `within`, or into nothing known, may be meant for a live neighbour: it is that
/// one's end, or lies just before it. `all` are the launch's pointers.
pub fn is_for_neighbour(
    pointer: Pointer,
    within: Option<&Allocation>,
    all: &[Pointer],
    state: &State,
) -> bool {
    let (address, memory) = (pointer.address(), &state.memory);
    let ends = |before: &Allocation| match within {
        None => true,
        // One allocation often starts where another ends, so it takes more to call this an end.
        Some(within) => {
            let is_range = all.iter().any(|other| before.contains(other.address()));
            (is_range && pointer.access() == Access::Unknown)
                || (within.freed.is_some() && memory.was_freed_before(within, before.id))
        }
    };
    let precedes = |after: &Allocation| {
        let gap = after.address - address;
        // A kernel can be given the base of reserved addresses of which only later ones are mapped.
        (after.kind == MemoryKind::Virtual && within.is_none_or(|within| within.kind == MemoryKind::Virtual))
            || (gap <= MAX_BYTES_BEFORE && within.is_none_or(|within| gap < address - within.address))
    };
    memory.live(address.wrapping_sub(1)).is_some_and(|before| before.end() == address && ends(before))
        || memory.above(address).is_some_and(precedes)
}

/// "4 MiB from hipMalloc".
pub fn describe_allocation(allocation: &Allocation) -> String {
    let amount = if allocation.bytes == 0 { "memory".to_owned() } else { size(allocation.bytes) };
    match (allocation.made, allocation.kind) {
        (Some(site), _) => format!("{amount} from {}", site.function.name),
        (None, MemoryKind::Imported) => format!("{amount} from HSA"),
        (None, _) => format!("{amount} of device code or variables"),
    }
}

/// "the start of 4 MiB from hipMalloc", "16 bytes into ...", "1 KiB before ..." or "8 bytes past the end of ...".
pub fn describe_position(address: u64, allocation: &Allocation) -> String {
    let position = match address {
        _ if address == allocation.address => "the start of".to_owned(),
        _ if address < allocation.address => format!("{} before", size(allocation.address - address)),
        _ if address < allocation.end() => format!("{} into", size(address - allocation.address)),
        _ if address == allocation.end() => "just past the end of".to_owned(),
        _ => format!("{} past the end of", size(address - allocation.end())),
    };
    format!("{position} {}", describe_allocation(allocation))
}

/// "argument 2", counted from 1, or "a word of argument 2".
pub fn describe_argument(pointer: Pointer) -> String {
    let part = match pointer.kind() {
        PointerKind::Parameter => "",
        PointerKind::Member => "a pointer in ",
        PointerKind::Hint | PointerKind::WeakHint => "a word of ",
    };
    format!("{part}argument {}", pointer.parameter() + 1)
}

/// Adds the lines that made and freed an allocation.
pub fn with_history(mut finding: Finding, allocation: &Allocation, state: &State) -> Finding {
    let sites = [("freed", allocation.freed), ("allocated", allocation.made)].into_iter();
    finding.related.extend(sites.filter_map(|(verb, site)| Some(state.related(verb, site?))));
    finding
}

/// Places a finding at a call, or at the node of a graph that the call replays.
pub fn at_call(
    finding: Finding,
    call: &HipCall,
    node: Option<&Node>,
    kernel: Option<KernelIndex>,
    state: &State,
) -> Finding {
    let place = state.place_of_call(call.thread, Some(call.function.name));
    let finding =
        finding.at(Place { kernel: kernel.map(|kernel| state.kernels[kernel].name.to_string()), ..place });
    match node {
        Some(node) => finding.related(state.related("put in the graph", node.site)),
        None => finding,
    }
}

/// What tells one finding about a call from another, beside the call's stack.
pub fn subject_of(call: &HipCall, node: Option<&Node>, state: &State) -> impl std::hash::Hash + use<> {
    let region = state.innermost_region(call.thread).map(|entry| entry.region);
    (call.function.name, region, node.map(|node| node.site.stack))
}

/// "hipMemcpy", or "a node replayed by hipGraphLaunch".
pub fn describe_caller(call: &HipCall, node: Option<&Node>) -> String {
    format!("{}{}", if node.is_some() { "a node replayed by " } else { "" }, call.function.name)
}
