//! Builds copies and fills from arguments, and from the structs that describe them.

use super::argument::Fields;
use crate::event::{Extent, Op, Pitch, Rows, Side, Transfer};

/// Whether the function is one of the `Async` ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Sync,
    Async,
}

/// One end of a copy.
#[derive(Clone, Copy)]
pub struct End {
    address: u64,
    side: Side,
    pitch: Pitch,
}

fn end(address: u64, side: Side) -> End {
    End { address, side, pitch: Pitch::default() }
}

pub fn host(address: u64) -> End {
    end(address, Side::Host)
}

pub fn device(address: u64) -> End {
    end(address, Side::Device)
}

pub fn unstated(address: u64) -> End {
    end(address, Side::Unstated)
}

pub fn array(handle: u64) -> End {
    end(handle, Side::Opaque)
}

pub fn variable(symbol: u64, offset: u64) -> End {
    end(symbol.wrapping_add(offset), Side::Opaque)
}

/// The destination of a copy with this `hipMemcpyKind`.
pub fn to(address: u64, kind: u32) -> End {
    end(address, sides(kind).1)
}

/// The source of a copy with this `hipMemcpyKind`.
pub fn from(address: u64, kind: u32) -> End {
    end(address, sides(kind).0)
}

fn sides(kind: u32) -> (Side, Side) {
    const DEVICE_TO_DEVICE_WITHOUT_KERNELS: u32 = 1024;
    match kind {
        0 => (Side::Host, Side::Host),
        1 => (Side::Host, Side::Device),
        2 => (Side::Device, Side::Host),
        3 | DEVICE_TO_DEVICE_WITHOUT_KERNELS => (Side::Device, Side::Device),
        _ => (Side::Unstated, Side::Unstated),
    }
}

impl End {
    pub fn pitch(self, row: u64) -> Self {
        Self { pitch: Pitch { row, slice: 0 }, ..self }
    }

    /// Moves to a position in a box whose rows are `row` bytes apart, with `height` of them in a slice. HIP takes a
    /// pitch or height of 0 to be that of the copy.
    fn in_box(self, [row, height]: [u64; 2], [x, y, z]: [u64; 3], extent: [u64; 3]) -> Self {
        let row = if row == 0 { extent[0] } else { row };
        let slice = row.saturating_mul(if height == 0 { extent[1] } else { height });
        let offset = x.saturating_add(y.saturating_mul(row)).saturating_add(z.saturating_mul(slice));
        Self { address: self.address.saturating_add(offset), pitch: Pitch { row, slice }, ..self }
    }
}

fn extent([width, height, depth]: [u64; 3], to: Pitch, from: Pitch) -> Extent {
    // As in `in_box`, a pitch of 0 means that nothing lies between rows or slices.
    let whole = |pitch: Pitch| {
        let row = if pitch.row == 0 { width } else { pitch.row };
        Pitch { row, slice: if pitch.slice == 0 { row.saturating_mul(height) } else { pitch.slice } }
    };
    let rows = || Box::new(Rows { height, depth, to: whole(to), from: whole(from) });
    Extent { width, rows: ((height, depth) != (1, 1)).then(rows) }
}

pub fn copy(to: End, from: End, bytes: u64, mode: Mode) -> Op {
    copy_3d(to, from, [bytes, 1, 1], mode)
}

pub fn copy_2d(to: End, from: End, width: u64, height: u64, mode: Mode) -> Op {
    copy_3d(to, from, [width, height, 1], mode)
}

fn copy_3d(to: End, from: End, sizes: [u64; 3], mode: Mode) -> Op {
    Op::Copy(Transfer {
        to: to.address,
        from: from.address,
        extent: extent(sizes, to.pitch, from.pitch),
        to_side: to.side,
        from_side: from.side,
        is_async: mode == Mode::Async,
        is_peer: false,
    })
}

pub fn peer(mut copy: Op) -> Op {
    if let Op::Copy(transfer) = &mut copy {
        transfer.is_peer = true;
    }
    copy
}

/// An array, a `hipPos` and a `hipPitchedPtr`. With an array at either end, the extent's width counts elements of a
/// size that the call does not give, so the copy can be wider than it is taken to be.
fn runtime_end(fields: Fields<'_>, side: Side, extent: [u64; 3]) -> Option<End> {
    Some(match fields.word(0)? {
        0 => {
            end(fields.word(32)?, side).in_box([fields.word(40)?, fields.word(56)?], fields.words(8)?, extent)
        }
        handle => array(handle),
    })
}

/// A `hipMemcpy3DParms`.
pub fn runtime_3d(copy: Fields<'_>, mode: Mode) -> Option<Op> {
    let (extent, (from, to)) = (copy.words(128)?, sides(copy.int(152)?));
    Some(copy_3d(runtime_end(copy.at(64), to, extent)?, runtime_end(copy, from, extent)?, extent, mode))
}

/// A `hipMemcpy3DPeerParms`.
pub fn peer_3d(copy: Fields<'_>, mode: Mode) -> Option<Op> {
    let extent = copy.words(144)?;
    let end = |offset| runtime_end(copy.at(offset), Side::Device, extent);
    Some(peer(copy_3d(end(72)?, end(0)?, extent, mode)))
}

/// A `hipMemoryType`, a host pointer, a device pointer, an array and a pitch.
fn driver_end(fields: Fields<'_>, height: u64, position: [u64; 3], extent: [u64; 3]) -> Option<End> {
    const HOST: u32 = 1;
    const DEVICE: u32 = 2;
    const ARRAY: u32 = 10;
    let end = match fields.int(0)? {
        ARRAY => return Some(array(fields.word(24)?)),
        HOST => host(fields.word(8)?),
        DEVICE => device(fields.word(16)?),
        _ => unstated(fields.word(16)?),
    };
    Some(end.in_box([fields.word(32)?, height], position, extent))
}

/// A `hip_Memcpy2D`.
pub fn driver_2d(copy: Fields<'_>, mode: Mode) -> Option<Op> {
    let extent = [copy.word(112)?, copy.word(120)?, 1];
    let end = |end: Fields<'_>| driver_end(end.at(16), 0, [end.word(0)?, end.word(8)?, 0], extent);
    Some(copy_3d(end(copy.at(56))?, end(copy)?, extent, mode))
}

/// A `HIP_MEMCPY3D`.
pub fn driver_3d(copy: Fields<'_>, mode: Mode) -> Option<Op> {
    let extent = copy.words(160)?;
    let end = |end: Fields<'_>| driver_end(end.at(32), end.word(72)?, end.words(0)?, extent);
    Some(copy_3d(end(copy.at(80))?, end(copy)?, extent, mode))
}

/// A `hipMemcpy3DBatchOp`.
pub fn batched_3d(copy: Fields<'_>) -> Option<Op> {
    const POINTER: u32 = 1;
    let extent = copy.words(80)?;
    let end = |end: Fields<'_>| {
        Some(match end.int(0)? {
            POINTER => unstated(end.word(8)?).in_box(end.words(16)?, [0; 3], extent),
            _ => array(end.word(8)?),
        })
    };
    Some(copy_3d(end(copy.at(40))?, end(copy)?, extent, Mode::Async))
}

/// `count` elements of `size` bytes.
pub fn fill(address: u64, count: u64, size: u64, mode: Mode) -> Op {
    fill_2d(address, 0, [count, size], 1, mode)
}

/// Each row has `count` elements of `size` bytes.
pub fn fill_2d(address: u64, pitch: u64, [count, size]: [u64; 2], height: u64, mode: Mode) -> Op {
    fill_3d([address, pitch, 0, height], [count.saturating_mul(size), height, 1], mode)
}

/// A `hipPitchedPtr` and a `hipExtent`.
pub fn fill_3d([address, row, _, height]: [u64; 4], sizes: [u64; 3], mode: Mode) -> Op {
    let pitch = Pitch { row, slice: row.saturating_mul(height) };
    Op::Fill { address, extent: extent(sizes, pitch, pitch), is_async: mode == Mode::Async }
}

/// A `hipMemsetParams`.
pub fn fill_node(node: Fields<'_>) -> Option<Op> {
    let row = [node.word(40)?, node.int(8)?.into()];
    Some(fill_2d(node.word(0)?, node.word(24)?, row, node.word(16)?, Mode::Async))
}
