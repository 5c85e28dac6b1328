//! What a copy call does, judged from its pointers: its `kind` argument can be `hipMemcpyDefault`, or wrong.

use super::memory::{Kind, Memory};
use super::table::{Arguments, Shape, word_at};
use crate::event::{Effect, Effects};

/// HIP 7.2 stages a copy from pageable memory up to this size and returns. A larger one waits for the stream.
const STAGED_BYTES: u64 = 1 << 20;
/// The size of a `hipMemcpy3DBatchOp`.
const BATCH_3D_WORDS: usize = 14;

/// One end of a copy, as the call gives it.
#[derive(Clone, Copy)]
enum End {
    /// An array, a symbol, or a pointer that can only be the device's.
    Device,
    /// `is_device` is what the call says of it, if anything.
    Pointer { address: u64, is_device: Option<bool> },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Device,
    Pinned,
    Pageable,
}

struct Transfer {
    from: End,
    to: End,
    bytes: u64,
}

/// # Safety
/// The arguments are those of a call of this shape that is still running.
pub unsafe fn effects<const N: usize>(shape: Shape, arguments: Arguments<'_>, memory: &Memory<N>) -> Effects {
    let judge = |transfer: Option<Transfer>| {
        transfer.map_or(Effects::NONE, |transfer| transfer.effects(arguments.get(b'q').is_some(), memory))
    };
    // SAFETY: HIP reads the same words of the same structure or array.
    let word = |letter, index| unsafe { word_at(arguments.get(letter)?, index) };
    let field = |index| word(b'p', index);
    let judge_batch = |item: &dyn Fn(usize) -> Option<Transfer>| {
        (0..arguments.get(b'c').unwrap_or(0) as usize)
            .map(item)
            .map(judge)
            .fold(Effects::NONE, Effects::union)
    };
    match shape {
        Shape::Arguments => judge(Some(from_arguments(arguments))),
        Shape::Runtime3D => judge(from_runtime_3d(field)),
        Shape::Driver2D => judge(from_driver(field, 2, 9, 14..16)),
        Shape::Driver3D => judge(from_driver(field, 4, 14, 20..23)),
        Shape::Batch => {
            let end = |letter, index| Some(End::Pointer { address: word(letter, index)?, is_device: None });
            judge_batch(&|i| Some(Transfer { from: end(b's', i)?, to: end(b'd', i)?, bytes: word(b'n', i)? }))
        }
        Shape::Batch3D => judge_batch(&|i| from_batch_3d(|index| field(BATCH_3D_WORDS * i + index))),
    }
}

/// Whether a `hipMemcpyKind` puts the source, and the destination, on the device.
fn claims(kind: u64) -> [Option<bool>; 2] {
    const DEVICE_TO_DEVICE_WITHOUT_KERNELS: u32 = 1024;
    match kind as u32 {
        kind @ 0..=3 => [Some(kind & 2 != 0), Some(kind & 1 != 0)],
        DEVICE_TO_DEVICE_WITHOUT_KERNELS => [Some(true); 2],
        _ => [None; 2],
    }
}

fn from_arguments(arguments: Arguments<'_>) -> Transfer {
    // The calls without a kind have it in their name, and their one pointer is the host's.
    let [source, destination] = arguments.get(b'k').map_or([Some(false); 2], claims);
    let end = |letter, is_device| {
        arguments.get(letter).map_or(End::Device, |address| End::Pointer { address, is_device })
    };
    Transfer { from: end(b's', source), to: end(b'd', destination), bytes: arguments.size() }
}

/// Each end is an array, a position and a pitched pointer, in 8 words. Then come the extent and the kind.
fn from_runtime_3d(field: impl Fn(usize) -> Option<u64>) -> Option<Transfer> {
    let [source, destination] = claims(field(19)?);
    let end = |at, is_device| {
        Some(if field(at)? == 0 { End::Pointer { address: field(at + 4)?, is_device } } else { End::Device })
    };
    Some(Transfer { from: end(0, source)?, to: end(8, destination)?, bytes: product(&field, 16..19) })
}

/// Each end is a type and then a pointer or an array, in 5 words. Then comes the extent.
fn from_batch_3d(field: impl Fn(usize) -> Option<u64>) -> Option<Transfer> {
    const POINTER: u32 = 1;
    let end = |at| {
        Some(match field(at)? as u32 {
            POINTER => End::Pointer { address: field(at + 1)?, is_device: None },
            _ => End::Device,
        })
    };
    Some(Transfer { from: end(0)?, to: end(5)?, bytes: product(&field, 10..13) })
}

/// Each end is a `hipMemoryType`, a host pointer and a device pointer, from the given word on.
fn from_driver(
    field: impl Fn(usize) -> Option<u64>,
    source: usize,
    destination: usize,
    extent: std::ops::Range<usize>,
) -> Option<Transfer> {
    const HOST: u32 = 1;
    const MANAGED: u32 = 3;
    const UNIFIED: u32 = 11;
    let end = |at| {
        Some(match field(at)? as u32 {
            HOST => End::Pointer { address: field(at + 1)?, is_device: Some(false) },
            MANAGED | UNIFIED => End::Pointer { address: field(at + 2)?, is_device: None },
            _ => End::Device,
        })
    };
    Some(Transfer { from: end(source)?, to: end(destination)?, bytes: product(&field, extent) })
}

fn product(field: impl Fn(usize) -> Option<u64>, words: std::ops::Range<usize>) -> u64 {
    words.filter_map(field).fold(1, u64::saturating_mul)
}

impl Transfer {
    fn effects<const N: usize>(&self, is_async: bool, memory: &Memory<N>) -> Effects {
        let [from, to] = [self.from, self.to].map(|end| match end {
            End::Device => (Some(Kind::Device), Some(true)),
            End::Pointer { address, is_device } => (memory.kind_of(address), is_device),
        });
        let has_managed = [from.0, to.0].contains(&Some(Kind::Managed));
        let neither_is_known = from.0.is_none() && to.0.is_none();
        let places = [from, to].map(|(kind, is_device)| match kind {
            Some(Kind::Device) => Some(Place::Device),
            Some(Kind::Pinned) => Some(Place::Pinned),
            Some(Kind::Managed) => Some(if is_device == Some(false) { Place::Pinned } else { Place::Device }),
            // The pointer may be from an allocation that was not seen, so only the call's word is held against it.
            None if memory.has_gaps() => {
                is_device.map(|is_device| if is_device { Place::Device } else { Place::Pinned })
            }
            None if neither_is_known && is_device == Some(true) => Some(Place::Device),
            None => Some(Place::Pageable),
        });
        let ([Some(from), Some(to)], 1..) = (places, self.bytes) else { return Effects::NONE };
        let blocks = match (from, to) {
            _ if !is_async => (from, to) != (Place::Device, Place::Device) || has_managed,
            (Place::Pageable, Place::Device) => self.bytes > STAGED_BYTES,
            (Place::Device, Place::Pinned) | (_, Place::Device) => false,
            _ => true,
        };
        let effects = [
            (Effect::HostSync, blocks),
            (Effect::DeviceToHost, from == Place::Device && to != Place::Device),
            (Effect::HostToDevice, from != Place::Device && to == Place::Device),
        ];
        effects.into_iter().filter_map(|(effect, is_so)| is_so.then_some(effect)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::table::{Role, look_up};
    use super::*;

    const DEVICE: u64 = 0x1000_0010;
    const PINNED: u64 = 0x2000_0010;
    const PAGEABLE: u64 = 0x3000_0010;
    const TO_DEVICE: u64 = 1;
    const TO_HOST: u64 = 2;
    const WITHIN_DEVICE: u64 = 3;
    const DEFAULT: u64 = 4;

    fn memory() -> Memory<4> {
        let memory = Memory::new();
        memory.insert(0x1000_0000, 1 << 24, Kind::Device);
        memory.insert(0x2000_0000, 1 << 24, Kind::Pinned);
        memory
    }

    fn judge(memory: &Memory<4>, function: &str, words: &[u64]) -> String {
        let (Role::Copy(shape), layout) = look_up(function) else { panic!("{function} is no copy") };
        // SAFETY: the tests pass whole structures and arrays.
        let effects = unsafe { effects(shape, Arguments { layout, words }, memory) };
        effects.iter().map(Effect::name).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_pointers_decide_and_not_the_kind() {
        for (function, words, expected) in [
            ("hipMemcpy", &[PAGEABLE, DEVICE, 4, TO_DEVICE][..], "host-sync device-to-host"),
            ("hipMemcpy_spt", &[DEVICE, PINNED, 4, DEFAULT], "host-sync host-to-device"),
            ("hipMemcpy", &[DEVICE, DEVICE, 4, DEFAULT], ""),
            ("hipMemcpy", &[PAGEABLE, DEVICE, 0, TO_HOST], ""),
            ("hipMemcpyWithStream", &[PINNED, DEVICE, 4, TO_HOST, 8], "host-sync device-to-host"),
            ("hipMemcpyAsync", &[PINNED, DEVICE, 4, TO_HOST, 8], "device-to-host"),
            ("hipMemcpyAsync", &[PAGEABLE, DEVICE, 4, DEFAULT, 8], "host-sync device-to-host"),
            ("hipMemcpyAsync", &[DEVICE, PAGEABLE, 64 << 10, TO_DEVICE, 8], "host-to-device"),
            ("hipMemcpyAsync", &[DEVICE, PAGEABLE, 4 << 20, TO_DEVICE, 8], "host-sync host-to-device"),
            (
                "hipMemcpy2DAsync",
                &[DEVICE, 0, PAGEABLE, 0, 2048, 2048, DEFAULT, 8],
                "host-sync host-to-device",
            ),
            ("hipMemcpyAsync", &[PINNED, PINNED, 4, DEFAULT, 8], "host-sync"),
            ("hipMemcpyFromSymbol", &[DEVICE, PAGEABLE, 4, 0, DEFAULT], ""),
            ("hipMemcpyDtoHAsync", &[PINNED, 1, 4, 8], "device-to-host"),
        ] {
            assert_eq!(judge(&memory(), function, words), expected, "{function}{words:x?}");
        }
    }

    #[test]
    fn an_unseen_allocation_raises_no_false_alarm() {
        let memory = memory();
        memory.note_gap();
        assert_eq!(judge(&memory, "hipMemcpy", &[PAGEABLE, DEVICE, 4, WITHIN_DEVICE]), "");
        assert_eq!(judge(&memory, "hipMemcpyAsync", &[PAGEABLE, DEVICE, 4, TO_HOST, 8]), "device-to-host");
    }

    #[test]
    fn copies_are_read_from_structures_and_batches() {
        let address = |words: &[u64]| words.as_ptr() as u64;
        let runtime = [0, 0, 0, 0, DEVICE, 0, 0, 0, 0, 0, 0, 0, PINNED, 0, 0, 0, 4, 4, 4, DEFAULT];
        assert_eq!(judge(&memory(), "hipMemcpy3DAsync", &[address(&runtime), 8]), "device-to-host");
        let driver = [0, 0, 1, PAGEABLE, 0, 0, 0, 0, 0, 2, 0, DEVICE, 0, 0, 4, 4];
        assert_eq!(judge(&memory(), "hipMemcpyParam2D", &[address(&driver)]), "host-sync host-to-device");
        assert_eq!(judge(&memory(), "hipDrvMemcpy3D", &[0]), "");
        let (to, from, sizes) = ([DEVICE, PINNED], [PINNED, DEVICE], [4, 4]);
        let batch = [address(&to), address(&from), address(&sizes), 2, 0, 0, 0, 0, 8];
        assert_eq!(judge(&memory(), "hipMemcpyBatchAsync", &batch), "device-to-host host-to-device");
        let batch = [address(&to), address(&from), address(&sizes), 0, 0, 0, 1, 0, 0, 0, 8];
        assert_eq!(judge(&memory(), "hipExtMemcpyBatchAsync", &batch), "host-to-device");
        let pinned_to_array = [1, PINNED, 0, 0, 0, 2, 77, 0, 0, 0, 4, 1, 1, 0];
        let device_to_pinned = [1, DEVICE, 0, 0, 0, 1, PINNED, 0, 0, 0, 4, 1, 1, 0];
        let boxes = [pinned_to_array, device_to_pinned].concat();
        for (count, expected) in [(1, "host-to-device"), (2, "device-to-host host-to-device")] {
            assert_eq!(
                judge(&memory(), "hipMemcpy3DBatchAsync", &[count, address(&boxes), 0, 0, 8]),
                expected
            );
        }
    }
}
