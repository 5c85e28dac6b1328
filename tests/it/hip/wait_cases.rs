//! The script for `examples/scenes/waits.hip`, which describes its form: each call that can wait, with each kind of
//! memory. The slow kernel runs on `stream`, a blocking stream of GPU 0.

const MIB: u64 = 1 << 20;
const SMALL: u64 = 64;

/// Each is a variable that holds 8 MiB. `peer` is on GPU 1.
const MEMORY: [&str; 11] = [
    "device",
    "peer",
    "fine",
    "pool",
    "virtual",
    "variable",
    "pinned",
    "registered",
    "managed",
    "managed_variable",
    "pageable",
];
const COMMON_MEMORY: [&str; 5] = ["device", "peer", "pinned", "managed", "pageable"];

/// A `hipMemAllocationProp` or `hipMemPoolProps` for GPU 0.
const ON_GPU: &str = "[ 1 1 ]";
/// A `hipChannelFormatDesc` of one byte.
const BYTES: &str = "[ 8 0 1 ]";
/// A kernel, a grid and a block of 1 x 1 x 1.
const KERNEL: &str = "kernel 4294967297 1 4294967297 1";

/// `WIDTH` is half of `SIZE`, and `PITCH` a little more.
const COPIES: [&str; 4] = [
    "hipMemcpy TO FROM SIZE 4",
    "hipMemcpyAsync TO FROM SIZE 4 stream",
    "hipMemcpy2D TO PITCH FROM PITCH WIDTH 2 4",
    "hipMemcpy2DAsync TO PITCH FROM PITCH WIDTH 2 4 stream",
];

/// These have fewer kinds of memory. `RUNTIME_3D` and the like stand for structs.
const OTHER_COPIES: &str = "
    hipMemcpyWithStream TO FROM SIZE 4 stream
    hipMemcpyDtoD TO FROM SIZE
    hipMemcpyDtoDAsync TO FROM SIZE stream
    hipMemcpyDtoH TO device SIZE
    hipMemcpyDtoHAsync TO device SIZE stream
    hipMemcpyHtoD device FROM SIZE
    hipMemcpyHtoDAsync device FROM SIZE stream
    hipMemcpyPeer peer 1 device 0 SIZE
    hipMemcpyPeerAsync peer 1 device 0 SIZE stream
    hipMemcpyFromSymbol TO symbol SIZE 0 2
    hipMemcpyFromSymbolAsync TO symbol SIZE 0 2 stream
    hipMemcpyToSymbol symbol FROM SIZE 0 1
    hipMemcpyToSymbolAsync symbol FROM SIZE 0 1 stream
    hipMemcpyParam2D DRIVER_2D
    hipMemcpyParam2DAsync DRIVER_2D stream
    hipDrvMemcpy2DUnaligned DRIVER_2D
    hipMemcpy3D RUNTIME_3D
    hipMemcpy3DAsync RUNTIME_3D stream
    hipDrvMemcpy3D DRIVER_3D
    hipDrvMemcpy3DAsync DRIVER_3D stream
    hipMemcpy3DPeer PEER_3D
    hipMemcpy3DPeerAsync PEER_3D stream
    hipMemcpyBatchAsync [ TO ] [ FROM ] [ SIZE ] 1 0 0 0 [ ] stream
    hipMemcpy3DBatchAsync 1 [ 1 FROM PITCH 2 0 1 TO PITCH 2 0 WIDTH 2 1 1 ] [ ] 0 stream
    hipMemcpyAtoH TO row 0 64
    hipMemcpyAtoHAsync TO row 0 64 stream
    hipMemcpyHtoA row 0 FROM 64
    hipMemcpyHtoAAsync row 0 FROM 64 stream
    hipMemcpyAtoD device row 0 64
    hipMemcpyDtoA row 0 device 64
    hipMemcpyAtoA row 0 row 64 64
    hipMemcpyFromArray TO array 0 0 64 4
    hipMemcpyToArray array 0 0 FROM 64 4
    hipMemcpy2DFromArray TO 64 array 0 0 64 2 4
    hipMemcpy2DFromArrayAsync TO 64 array 0 0 64 2 4 stream
    hipMemcpy2DToArray array 0 0 FROM 64 64 2 4
    hipMemcpy2DToArrayAsync array 0 0 FROM 64 64 2 4 stream
    hipMemcpy2DArrayToArray array 0 0 array 0 2 64 2 3";

const STRUCTS: [(&str, &str); 4] = [
    ("DRIVER_2D", "[ 0 0 11 0 FROM 0 PITCH 0 0 11 0 TO 0 PITCH WIDTH 2 ]"),
    ("DRIVER_3D", "[ 0 0 0 0 11 0 FROM 0 PITCH 2 0 0 0 0 11 0 TO 0 PITCH 2 WIDTH 2 1 ]"),
    ("RUNTIME_3D", "[ 0 0 0 0 FROM PITCH WIDTH 2 0 0 0 0 TO PITCH WIDTH 2 WIDTH 2 1 4 ]"),
    ("PEER_3D", "[ 0 0 0 0 device PITCH WIDTH 2 0 0 0 0 0 peer PITCH WIDTH 2 1 WIDTH 2 1 ]"),
];

const FILLS: &str = "
    hipMemset TO 0 64
    hipMemsetAsync TO 0 64 stream
    hipMemset2D TO 128 0 64 2
    hipMemset2DAsync TO 128 0 64 2 stream
    hipMemsetD8 TO 0 64
    hipMemsetD8Async TO 0 64 stream
    hipMemsetD16 TO 0 64
    hipMemsetD16Async TO 0 64 stream
    hipMemsetD32 TO 0 64
    hipMemsetD32Async TO 0 64 stream
    hipMemsetD2D8 TO 128 0 64 2
    hipMemsetD2D8Async TO 128 0 64 2 stream
    hipMemsetD2D16 TO 128 0 32 2
    hipMemsetD2D16Async TO 128 0 32 2 stream
    hipMemsetD2D32 TO 128 0 16 2
    hipMemsetD2D32Async TO 128 0 16 2 stream
    hipMemset3D 0 0 0 0 0 0 TO 128 64 2 64 2 2
    hipMemset3DAsync 0 stream 0 0 0 0 TO 128 64 2 64 2 2";

/// An allocation of `p`, and its free.
const LIFETIMES: [(&str, &str); 18] = [
    ("hipMalloc &p 64", "hipFree p"),
    ("hipMalloc &p 67108864", "hipFreeAsync p stream"),
    ("hipExtMallocWithFlags &p 64 1", "hipFree p"),
    ("hipMallocPitch &p [ ] 64 2", "hipFree p"),
    ("hipMemAllocPitch &p [ ] 64 2 4", "hipFree p"),
    ("hipMallocManaged &p 64 1", "hipFree p"),
    ("hipHostMalloc &p 64 0", "hipHostFree p"),
    ("hipHostAlloc &p 64 0", "hipFreeHost p"),
    ("hipMallocHost &p 64", "hipFree p"),
    ("hipMemAllocHost &p 64", "hipFreeAsync p stream"),
    ("hipHostRegister spare 4096 0", "hipHostUnregister spare"),
    ("hipMallocAsync &p 64 stream", "hipFreeAsync p stream"),
    ("hipMallocAsync &p 128 stream", "hipFree p"),
    ("hipMallocArray &p BYTES 64 2 0", "hipFreeArray p"),
    ("hipArrayCreate &p [ 64 2 4294967297 ]", "hipArrayDestroy p"),
    ("hipMalloc3DArray &p BYTES 0 0 0 0 64 2 2", "hipFreeArray p"),
    ("hipMemCreate &p 2097152 ON_GPU 0", "hipMemRelease p"),
    ("hipMemMap unmapped 2097152 0 physical 0", "hipMemUnmap unmapped 2097152"),
];

/// Whole cases. `idle` is a stream with no work.
const OTHERS: &str = "
    hipDeviceSynchronize: | hipDeviceSynchronize
    hipStreamSynchronize: | hipStreamSynchronize stream
    hipStreamSynchronize of the null stream: | hipStreamSynchronize 0
    hipEventSynchronize: | hipEventSynchronize done
    hipStreamQuery: | hipStreamQuery stream
    hipEventQuery: | hipEventQuery done
    hipEventElapsedTime: | hipEventElapsedTime [ ] done done
    hipStreamWaitEvent: | hipStreamWaitEvent idle done 0
    hipStreamCreate: | hipStreamCreate &s | hipStreamDestroy s
    hipStreamDestroy: hipStreamCreate &s | hipStreamWaitEvent s done 0; hipStreamDestroy s
    hipEventDestroy: hipEventCreate &e | hipEventRecord e stream; hipEventDestroy e
    hipSetDevice: | hipSetDevice 1; hipSetDevice 0
    hipFree of null: | hipFree 0
    hipHostFree of null: | hipHostFree 0
    hipMemcpy of nothing: | hipMemcpy pageable device 0 2
    hipMemset of nothing: | hipMemset pinned 0 0
    hipMemcpyPeer within a GPU: | hipMemcpyPeer device 0 device+64 0 64
    hipMemcpyAsync with swapped ends: | hipMemcpyAsync pageable device 64 1 stream
    hipMemcpy with a false kind: | hipMemcpy device device+64 64 2
    hipMemcpy2DAsync of many pageable rows: | hipMemcpy2DAsync device 1048576 pageable 1048576 1000000 8 1 stream
    hipMemcpy2DAsync of adjacent pageable rows: | hipMemcpy2DAsync device 1048576 pageable 1048576 1048576 2 1 stream
    hipMemcpy2DAsync of one pageable row: | hipMemcpy2DAsync device 2097152 pageable 2097152 2097152 1 1 stream
    hipMemGetInfo: | hipMemGetInfo [ ] [ ]
    hipPointerGetAttributes: | hipPointerGetAttributes [ ] device
    hipHostGetDevicePointer: | hipHostGetDevicePointer &p pinned 0
    hipGetSymbolAddress: | hipGetSymbolAddress &p symbol
    hipMemPrefetchAsync: | hipMemPrefetchAsync managed 4096 0 stream
    hipMemAdvise: | hipMemAdvise managed 4096 1 0
    hipMemSetAccess: | hipMemSetAccess virtual 8388608 [ 1 3 ] 1
    hipStreamWriteValue32: | hipStreamWriteValue32 stream pinned 1 0
    hipLaunchHostFunc: | hipLaunchHostFunc stream callback 0
    hipStreamAddCallback: | hipStreamAddCallback stream callback 0 0
    hipLaunchKernel: | hipLaunchKernel KERNEL 0 0 stream
    hipLaunchKernel on the null stream: | hipLaunchKernel KERNEL 0 0 0
    hipLaunchCooperativeKernel: | hipLaunchCooperativeKernel KERNEL [ ] 0 stream
    hipGraphInstantiate: CAPTURE hipLaunchKernel KERNEL 0 0 stream; hipStreamEndCapture stream &g \
        | hipGraphInstantiate &x g 0 0 0 | DESTROY
    hipGraphLaunch: CAPTURE hipLaunchKernel KERNEL 0 0 stream; INSTANTIATE | hipGraphLaunch x stream | DESTROY
    hipGraphLaunch twice: CAPTURE hipLaunchKernel KERNEL 0 0 stream; INSTANTIATE \
        | hipGraphLaunch x stream; hipGraphLaunch x stream | DESTROY
    hipGraphLaunch with a fill: CAPTURE hipMemsetAsync pinned+64 0 64 stream; INSTANTIATE \
        | hipGraphLaunch x stream | DESTROY
    hipGraphLaunch with an allocation: CAPTURE hipMallocAsync &p 64 stream; hipFreeAsync p stream; INSTANTIATE \
        | hipGraphLaunch x stream | DESTROY
    hipGraphExecDestroy: CAPTURE hipLaunchKernel KERNEL 0 0 stream; INSTANTIATE | hipGraphLaunch x stream; DESTROY
    a new pool: hipMemPoolCreate &m ON_GPU | TAKE | GIVE; hipMemPoolDestroy m
    a pool that grows: | hipMallocAsync &p 67108864 stream | GIVE
    a pool that grows beside a non-blocking stream: NON_BLOCKING; hipMemPoolCreate &m ON_GPU | TAKE \
        | GIVE; hipMemPoolDestroy m; BLOCKING
    hipMemMap beside a non-blocking stream: NON_BLOCKING | hipMemMap unmapped 2097152 0 physical 0 \
        | hipMemUnmap unmapped 2097152; BLOCKING
    hipFree beside a non-blocking stream: NON_BLOCKING; hipMalloc &p 64 | hipFree p | BLOCKING
    hipGraphLaunch with an allocation, non-blocking: NON_BLOCKING; CAPTURE hipMallocAsync &p 64 stream; \
        hipFreeAsync p stream; INSTANTIATE | hipGraphLaunch x stream | DESTROY; BLOCKING
    a pool that reuses: hipMemPoolCreate &m ON_GPU; TAKE | hipFreeAsync p stream; TAKE | GIVE; hipMemPoolDestroy m
    a pool that a wait has emptied: hipMemPoolCreate &m ON_GPU; TAKE; GIVE | TAKE | GIVE; hipMemPoolDestroy m
    a pool that keeps its memory: hipMemPoolCreate &m ON_GPU; KEEP; TAKE; GIVE | TAKE | GIVE; hipMemPoolDestroy m
    a pool that was trimmed: hipMemPoolCreate &m ON_GPU; KEEP; TAKE; GIVE; hipMemPoolTrimTo m 0 | TAKE \
        | GIVE; hipMemPoolDestroy m
    hipMemPoolTrimTo: hipMemPoolCreate &m ON_GPU; KEEP; TAKE; GIVE | hipMemPoolTrimTo m 0 | hipMemPoolDestroy m
    hipMemPoolTrimTo with nothing to release: hipMemPoolCreate &m ON_GPU; TAKE | hipMemPoolTrimTo m 0 \
        | GIVE; hipMemPoolDestroy m";

const ABBREVIATIONS: [(&str, &str); 11] = [
    ("NON_BLOCKING", "hipStreamDestroy stream; hipStreamCreateWithFlags &stream 1"),
    ("BLOCKING", "hipStreamDestroy stream; hipStreamCreate &stream"),
    ("CAPTURE", "hipStreamBeginCapture stream 2;"),
    ("INSTANTIATE", "hipStreamEndCapture stream &g; hipGraphInstantiate &x g 0 0 0"),
    ("DESTROY", "hipGraphExecDestroy x; hipGraphDestroy g"),
    ("TAKE", "hipMallocFromPoolAsync &p 4096 m stream"),
    ("GIVE", "hipFreeAsync p stream; hipStreamSynchronize stream"),
    ("KEEP", "hipMemPoolSetAttribute m 4 [ 1073741824 ]"),
    ("KERNEL", KERNEL),
    ("ON_GPU", ON_GPU),
    ("BYTES", BYTES),
];

const PREPARATIONS: &str = "
    streams: hipStreamCreate &stream; hipStreamCreate &idle; hipEventCreate &done
    device memory: hipMalloc &device 8388608; hipExtMallocWithFlags &fine 8388608 1; \
        hipMallocAsync &pool 8388608 stream; hipGetSymbolAddress &variable symbol
    the second GPU: hipSetDevice 1; hipMalloc &peer 8388608; hipSetDevice 0
    host memory: hipHostMalloc &pinned 8388608 0; hipHostRegister registered 8388608 0; \
        hipMallocManaged &managed 8388608 1
    virtual memory: hipMemAddressReserve &virtual 8388608 0 0 0; hipMemCreate &physical 8388608 ON_GPU 0; \
        hipMemMap virtual 8388608 0 physical 0; hipMemSetAccess virtual 8388608 [ 1 3 ] 1; \
        hipMemAddressReserve &unmapped 2097152 0 0 0; hipMemCreate &physical 2097152 ON_GPU 0
    arrays: hipMallocArray &row BYTES 128 0 0; hipMallocArray &array BYTES 64 4 0";

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

fn function(call: &str) -> &str {
    call.split(' ').next().unwrap()
}

fn expand(text: &str, abbreviations: &[(&str, &str)]) -> String {
    abbreviations.iter().fold(text.to_owned(), |text, (short, long)| text.replace(short, long))
}

/// False for the copies that HIP refuses, and for those that crash it on a virtual GPU: rows across GPUs with no link,
/// and some between a `__managed__` variable and host memory.
fn is_safe(call: &str, from: &str, to: &str) -> bool {
    let ends_are = |one: &str, others: &[&str]| {
        (from == one && others.contains(&to)) || (to == one && others.contains(&from))
    };
    let has_rows = call.contains("PITCH");
    let has_array = call.contains(" row") || call.contains(" array");
    !(ends_are("managed_variable", if has_rows { &MEMORY[6..] } else { &["pageable"] })
        || (has_rows && ends_are("peer", &["device", "fine", "pool", "virtual", "variable", "pageable"]))
        || (call.contains("DtoD") && ends_are("pageable", &["pageable"]))
        || (has_array && ends_are("peer", &[""])))
}

/// The names and calls of a copy, for each pair of memories and each size that it takes.
fn copies(call: &str, memory: &[&str]) -> Vec<(String, String)> {
    let call = expand(call, &STRUCTS);
    let choices = |blank| if call.contains(blank) { memory } else { &[""] };
    let mut all = Vec::new();
    for (from, to) in choices("FROM").iter().flat_map(|from| choices("TO").iter().map(move |to| (*from, *to)))
    {
        if !is_safe(&call, from, to) {
            continue;
        }
        // HIP copies small sizes with a kernel, and stages pageable memory up to 1 MiB.
        let sizes: &[u64] = match (from, to) {
            _ if !call.contains("SIZE") && !call.contains("WIDTH") => &[SMALL],
            ("pageable", _) => &[SMALL, MIB, 2 * MIB],
            ("device" | "", _) | (_, "device" | "pageable") => &[SMALL, 2 * MIB],
            _ => &[SMALL],
        };
        for size in sizes {
            let [size, width, pitch] = [*size, size / 2, size / 2 + 256].map(|number| number.to_string());
            let source = format!("{from}+{}", 4 * MIB);
            let blanks =
                [("TO", to), ("FROM", &source), ("SIZE", &size), ("WIDTH", &width), ("PITCH", &pitch)];
            all.push((format!("{} {from}>{to} {size}", function(&call)), expand(&call, &blanks)));
        }
    }
    all
}

/// The lines that must come before any case.
pub fn preparations() -> Vec<String> {
    lines(PREPARATIONS).map(|line| expand(line, &ABBREVIATIONS)).collect()
}

pub fn script() -> Vec<String> {
    let mut cases = Vec::new();
    let every = COPIES.iter().flat_map(|call| copies(call, &MEMORY));
    let common = lines(OTHER_COPIES).flat_map(|call| copies(call, &COMMON_MEMORY));
    cases.extend(every.chain(common).map(|(name, call)| format!("{name}: | {call}")));
    for (name, call) in copies(COPIES[1], &COMMON_MEMORY) {
        cases.push(format!(
            "graph of {name}: CAPTURE {call}; INSTANTIATE | hipGraphLaunch x stream | DESTROY"
        ));
    }
    for (size, counts) in
        [(MIB, &[2, 3, 4, 5, 6, 8, 16][..]), (MIB / 16, &[16, 32, 48, 64, 80]), (SMALL, &[64])]
    {
        for count in counts {
            let uploads = format!("hipMemcpyAsync device pageable {size} 1 stream; ").repeat(*count);
            cases.push(format!("{count} pageable uploads of {size}: | {uploads}"));
        }
    }
    for (index, call) in lines(FILLS).enumerate() {
        let memory = if index < 4 { &MEMORY[..] } else { &COMMON_MEMORY };
        // A fill must be of memory that the GPU can reach.
        let memory = memory.iter().filter(|memory| !["peer", "pageable"].contains(memory));
        for to in memory.flat_map(|memory| [memory.to_string(), format!("{memory}+256")]) {
            cases.push(format!("{} {to}: | {}", function(call), call.replace("TO", &to)));
        }
    }
    for (allocate, free) in LIFETIMES {
        let pair = format!("{} and {}", function(allocate), function(free));
        cases.push(format!("the first of {pair}: | {allocate} | {free}"));
        cases.push(format!("the second of {pair}: {allocate} | {free}"));
    }
    for function in ["hipExtLaunchMultiKernelMultiDevice", "hipLaunchCooperativeKernelMultiDevice"] {
        let list = "[ kernel 4294967297 4294967297 4294967297 [ ] 0 stream ]";
        cases.extend(
            (0..4).map(|flags| format!("{function} with flags {flags}: | {function} {list} 1 {flags}")),
        );
    }
    cases.extend(lines(OTHERS).map(str::to_owned));
    cases.iter().map(|case| expand(case, &ABBREVIATIONS)).collect()
}
