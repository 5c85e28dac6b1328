use std::cell::RefCell;

use super::*;
use crate::event::{
    GraphOp, HipStatus, KernelArguments, KernelId, MemoryKind, Op, Pitch, Role, Side, StreamHandle, Transfer,
};

/// Where the words of a [`Fake`] are.
const BASE: u64 = 0x1000;
const GARBAGE: u64 = 0xdead_beef << 32;

#[derive(Default)]
struct Fake {
    memory: Vec<u64>,
    has_failed: bool,
    notes: RefCell<Vec<Naming>>,
}

impl Process for Fake {
    fn word(&self, address: u64) -> Option<u64> {
        self.memory.get((address.checked_sub(BASE)? / 8) as usize).copied()
    }

    fn half_word(&self, address: u64) -> Option<u32> {
        self.word(address).map(|word| (word >> (address % 8 * 8)) as u32)
    }

    fn has_succeeded(&self) -> bool {
        !self.has_failed
    }

    fn launch(&self, kernel: u64, parameters: u64, extra: u64, geometry: Geometry) -> Launch {
        Launch {
            kernel: KernelId(kernel.wrapping_add(parameters | extra)),
            arguments: KernelArguments::Refused(geometry),
        }
    }

    fn note(&self, naming: Naming) {
        self.notes.borrow_mut().push(naming);
    }
}

fn decode(name: &str, words: &[u64], memory: &[u64]) -> (StreamHandle, Op) {
    let function = function(name).unwrap();
    assert_eq!(function.words(), words.len(), "{name}");
    function.decode(words, &Fake { memory: memory.to_vec(), ..Fake::default() })
}

/// What a call does that stores `result` through its first argument, and has zeros for the rest.
pub fn op_with_result(name: &str, result: u64) -> Op {
    let mut words = vec![0; function(name).unwrap().words()];
    words[0] = BASE;
    decode(name, &words, &[result]).1
}

fn transfer(name: &str, words: &[u64], memory: &[u64]) -> Transfer {
    let (_, Op::Copy(transfer)) = decode(name, words, memory) else { panic!("{name} is no copy") };
    transfer
}

fn pair(low: u64, high: u64) -> u64 {
    low | high << 32
}

#[test]
fn every_spelling_of_a_launch_gives_its_kernel_sizes_and_stream() {
    // The grid is 2 x 3 x 4, the block 5 x 6 x 7, with 8 shared bytes on stream 90.
    let sizes = [pair(2, 3), pair(4, 5), pair(6, 7), 8];
    let by_value = [100, pair(2, 3), 4 | GARBAGE, pair(5, 6), 7 | GARBAGE, 20, 8, 90];
    decode("hipConfigureCall", &[&by_value[1..5], &[8, 90]].concat(), &[]);
    let config = [&sizes[..], &[90]].concat();
    let runtime_list = [&[100], &sizes[..3], &[20, 8, 90]].concat();
    let module_list = [&[100], &sizes[..], &[90, 20]].concat();
    for (name, words, memory) in [
        ("hipLaunchKernel", &by_value[..], &[][..]),
        ("hipLaunchCooperativeKernel_spt", &by_value, &[]),
        ("hipExtLaunchKernel", &[&by_value[..], &[0; 3]].concat(), &[]),
        ("hipModuleLaunchKernel", &[100, 2 | GARBAGE, 3, 4, 5, 6, 7, 8, 90, 0, 20], &[]),
        ("hipModuleLaunchCooperativeKernel", &[100, 2, 3, 4, 5, 6, 7, 8, 90, 20], &[]),
        ("hipExtModuleLaunchKernel", &[100, 9, 18, 28, 5, 6, 7, 8, 90, 0, 20, 0, 0, 0], &[]),
        ("hipHccModuleLaunchKernel", &[100, 10, 18, 28, 5, 6, 7, 8, 90, 20, 0, 0, 0], &[]),
        ("hipLaunchKernelExC", &[BASE, 100, 20], &config),
        ("hipDrvLaunchKernelEx", &[BASE, 100, 0, 20], &config),
        ("hipLaunchByPtr", &[120], &[]),
        ("hipExtLaunchMultiKernelMultiDevice", &[BASE, 1, 0], &runtime_list),
        ("hipLaunchCooperativeKernelMultiDevice", &[BASE, 1, 0], &runtime_list),
        ("hipModuleLaunchCooperativeKernelMultiDevice", &[BASE, 1, 0], &module_list),
    ] {
        let decoded = match decode(name, words, memory) {
            (_, Op::Several { parts, waits: true }) => parts[0].clone(),
            decoded => decoded,
        };
        let (StreamHandle(90), Op::Launch(Launch { kernel: KernelId(120), arguments })) = decoded else {
            panic!("{name}: {decoded:?}");
        };
        let expected = Geometry { grid: [2, 3, 4], block: [5, 6, 7], shared_bytes: 8 };
        assert!(matches!(arguments, KernelArguments::Refused(geometry) if geometry == expected), "{name}");
    }
}

#[test]
fn a_launch_with_events_records_them() {
    let words = [100, 1, 1, 1, 1, 0, 0, 90, 0, 70, 0];
    let (_, Op::Several { parts, waits: false }) = decode("hipExtLaunchKernel", &words, &[]) else {
        panic!()
    };
    assert!(matches!(*parts, [(_, Op::Launch(_)), (StreamHandle(90), Op::Record { event: 70 })]));
    let function = function("hipExtLaunchKernel").unwrap();
    assert_eq!(function.handles(&words).collect::<Vec<_>>(), [90, 70]);
    assert_eq!(function.kernel(&words), Some(100));
}

#[test]
fn the_default_streams_have_one_handle_each() {
    let stream = |name, word| decode(name, &[word], &[]).0;
    assert_eq!(stream("hipStreamQuery", 1), StreamHandle::NULL);
    assert_eq!(stream("hipStreamQuery", 2), StreamHandle::PER_THREAD);
    assert_eq!(stream("hipStreamQuery_spt", 0), StreamHandle::PER_THREAD);
    assert_eq!(stream("hipStreamQuery_spt", 1), StreamHandle::PER_THREAD);
    assert_eq!(decode("hipMemset_spt", &[0; 3], &[]).0, StreamHandle::PER_THREAD);
}

#[test]
fn positions_and_pitches_are_added_in() {
    let runtime = [0, 1, 2, 3, 0x10000, 64, 0, 10, 0, 0, 0, 0, 0x20000, 32, 0, 4, 16, 4, 2, 1 | GARBAGE];
    let driver = [1, 2, 3, 0, 1, 0x10000, 0, 0, 64, 10, 0, 0, 0, 0, 2, 0, 0x20000, 0, 32, 0, 16, 4, 2];
    for copy in [transfer("hipMemcpy3D", &[BASE], &runtime), transfer("hipDrvMemcpy3D", &[BASE], &driver)] {
        assert_eq!((copy.from, copy.to), (0x10000 + 1 + 2 * 64 + 3 * 640, 0x20000));
        assert_eq!((copy.from_side, copy.to_side, copy.extent.bytes()), (Side::Host, Side::Device, 128));
        let rows = copy.extent.rows.unwrap();
        assert_eq!((rows.from, rows.to), (Pitch { row: 64, slice: 640 }, Pitch { row: 32, slice: 128 }));
    }
    let flat = [1, 2, 2, 0, 0x10000, 0, 64, 0, 0, 10, 0, 0, 77, 0, 16, 4];
    let copy = transfer("hipMemcpyParam2DAsync", &[BASE, 0], &flat);
    assert_eq!((copy.from, copy.to, copy.to_side, copy.is_async), (0x10081, 77, Side::Opaque, true));
}

#[test]
fn structs_by_value_are_read_from_the_stack() {
    let words = [0, 90, 0, 0, 0, 0, 0x10000, 64, 16, 10, 16, 4, 2];
    let (StreamHandle(90), Op::Fill { address: 0x10000, extent, .. }) =
        decode("hipMemset3DAsync", &words, &[])
    else {
        panic!();
    };
    assert_eq!((extent.bytes(), extent.rows.unwrap().to), (128, Pitch { row: 64, slice: 640 }));
    let (_, op) = decode("hipMalloc3D", &[BASE, 0, 0, 0, 0, 0, 100, 4, 2], &[0x10000, 256]);
    assert!(matches!(op, Op::Allocate { address: 0x10000, bytes: 2048, kind: MemoryKind::Device }));
}

#[test]
fn a_node_of_any_type_gives_its_work() {
    let work = |memory: &[u64]| match decode("hipGraphExecNodeSetParams", &[50, 60, BASE], memory).1 {
        Op::Graph(GraphOp::SetNode { exec: Some(_), node: 60, work }) => *work,
        other => panic!("{other:?}"),
    };
    let kernel = [0, 0, pair(1, 1), 1, 0, 100, pair(1, 1), 1, 20, 0];
    assert!(matches!(work(&kernel), Op::Launch(Launch { kernel: KernelId(120), .. })));
    let fill = [2, 0, 0x10000, 4 | GARBAGE, 1, 0, 0, 10];
    assert!(matches!(work(&fill), Op::Fill { address: 0x10000, extent, .. } if extent.bytes() == 40));
    assert!(matches!(work(&[4, 0, 77]), Op::Graph(GraphOp::Child { graph: 77 })));
    let allocation = [&[10][..], &[0; 14], &[4096, 0x10000]].concat();
    assert!(matches!(work(&allocation), Op::Allocate { address: 0x10000, bytes: 4096, .. }));
}

#[test]
fn a_failed_call_makes_and_names_nothing() {
    for has_failed in [false, true] {
        let process = Fake { memory: vec![77], has_failed, ..Fake::default() };
        let (_, op) = function("hipMalloc").unwrap().decode(&[BASE, 8], &process);
        assert!(matches!(op, Op::Allocate { address, bytes: 8, .. } if (address == 0) == has_failed));
        function("hipModuleGetFunction").unwrap().decode(&[BASE, 5, 6], &process);
        let expected = (!has_failed).then_some(Naming::Function { function: 77, module: 5, name: 6 });
        assert_eq!(process.notes.take().pop(), expected);
    }
}

#[test]
fn null_and_wild_arguments_are_decoded() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut words = |count| {
        let values = [0, 1, 2, 10, BASE, BASE + 64, u64::MAX, u64::MAX - 7, 1 << 63, u32::MAX.into()];
        (0..count).map(|_| values[random.usize(..values.len())]).collect::<Vec<_>>()
    };
    for function in functions() {
        for round in 0..if function.call.role == Role::Other { 1 } else { 200 } {
            let process = Fake { memory: words(40), has_failed: round % 2 == 0, ..Fake::default() };
            let (_, op) = function.decode(&words(function.words()), &process);
            assert!(function.call.role != Role::Other || matches!(op, Op::Other), "{}", function.call.name);
        }
    }
}

#[test]
fn a_status_is_shown_with_its_name() {
    assert_eq!(HipStatus(1).to_string(), "error 1 (hipErrorInvalidValue)");
    assert_eq!(HipStatus(12345).to_string(), "error 12345");
}
