//! Finds the calls that HIP would refuse if the allocation had no padding.
//!
//! HIP 7.2 checks some calls loosely, and those must still pass: it leaves out the gaps between the rows of a fill or
//! a graph's node.

use super::blocks::Blocks;
use crate::event::{Extent, GraphOp, Op, Pitch, Role, Side, StreamHandle};
use crate::hip::{Function, MAX_WORDS};
use crate::sdk::hip::process::Memory;

/// What a call needs of the allocation that holds `address`.
pub struct Need {
    address: u64,
    /// From `address` on.
    bytes: u64,
    /// The rows of a fill, which HIP compares with the whole allocation.
    rows: Option<FilledRows>,
}

struct FilledRows {
    pitch: u64,
    height: u64,
    is_node: bool,
}

impl Need {
    fn linear(address: u64, bytes: u64) -> Self {
        Self { address, bytes, rows: None }
    }

    pub fn is_met_only_by_padding(&self, blocks: &Blocks) -> bool {
        let Some(block) = blocks.around(self.address).filter(|_| self.bytes > 0) else { return false };
        let has_too_many_rows = self.rows.as_ref().is_some_and(|rows| {
            let is_checked = rows.is_node || block.pitch == Some(rows.pitch);
            is_checked && rows.pitch.saturating_mul(rows.height) > block.bytes
        });
        self.bytes > block.room_at(self.address) || has_too_many_rows
    }
}

/// For a call that is about to be made. Work on a stream that `is_captured` becomes a node.
pub fn needs(function: &Function, words: &[u64; MAX_WORDS], is_captured: impl Fn(u64) -> bool) -> Vec<Need> {
    let decode = || function.decode(words, &Memory::CHECKED);
    let name = function.call.name;
    match function.call.role {
        Role::Copy | Role::Fill => {
            let (stream, op) = decode();
            needs_of(&op, op.is_queued() && stream != StreamHandle::NULL && is_captured(stream.0))
        }
        Role::Tracked if name.contains("Graph") => match decode().1 {
            Op::Graph(GraphOp::AddNode { work, .. } | GraphOp::SetNode { work, .. }) => needs_of(&work, true),
            _ => Vec::new(),
        },
        _ => match name.trim_end_matches("_v2") {
            "hipMemAdvise" | "hipMemPrefetchAsync" => vec![Need::linear(words[0], words[1])],
            "hipStreamWriteValue32"
            | "hipStreamWriteValue64"
            | "hipStreamWaitValue32"
            | "hipStreamWaitValue64" => vec![Need::linear(words[1], 1)],
            _ => Vec::new(),
        },
    }
}

fn needs_of(op: &Op, is_node: bool) -> Vec<Need> {
    match op {
        Op::Fill { address, extent, .. } => {
            let rows = extent.rows.as_ref().map(|rows| FilledRows {
                pitch: rows.to.row,
                height: rows.height,
                is_node,
            });
            vec![Need { address: *address, bytes: extent.bytes(), rows }]
        }
        // HIP does not check the linear end of every copy to or from an array.
        Op::Copy(copy) if copy.to_side == Side::Opaque || copy.from_side == Side::Opaque => Vec::new(),
        Op::Copy(copy) if !has_overlapping_rows(&copy.extent) => {
            let rows = copy.extent.rows.as_deref().copied().unwrap_or_default();
            let bytes = |pitch: Pitch| if is_node { copy.extent.bytes() } else { copy.extent.span(pitch) };
            vec![Need::linear(copy.to, bytes(rows.to)), Need::linear(copy.from, bytes(rows.from))]
        }
        // HIP makes a batch's copies up to the one that it refuses, so the guard cannot refuse it whole.
        _ => Vec::new(),
    }
}

/// HIP refuses such a copy whatever the allocation, and has an error code for it.
fn has_overlapping_rows(extent: &Extent) -> bool {
    extent.rows.as_ref().is_some_and(|rows| rows.to.row.min(rows.from.row) < extent.width)
}
