//! Writes runs of any length in rocprofv3 1.0's layouts, with rows out of order as several queues leave them.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

const KERNELS: [&str; 3] =
    ["add(int, float*, float*)", "void ops::scale<float, 2>(float*)", "reduce(float const*, float*)"];
const PID: u32 = 214_100;
const STEP_NS: u64 = 20_000;
/// `SQ_WAVES` has an instance for each shader engine.
const INSTANCES: u64 = 8;

struct Dispatch {
    id: u64,
    kernel: usize,
    queue: u64,
    grid: u64,
    start: u64,
    end: u64,
}

fn launch_time(id: u64) -> u64 {
    342_331_487_000_000 + id * STEP_NS
}

fn dispatches(count: u64) -> impl Iterator<Item = Dispatch> {
    const DISORDER: u64 = 100;
    let mut random = fastrand::Rng::with_seed(1);
    (1..=count).step_by(DISORDER as usize).flat_map(move |first| {
        let dispatch = |id| {
            let kernel = random.usize(..KERNELS.len());
            let start = launch_time(id) + random.u64(5_000..200_000);
            let (queue, grid) = (1 + id % 4, 512 * random.u64(1..2000));
            Dispatch { id, kernel, queue, grid, start, end: start + random.u64(1_000..50_000) }
        };
        let mut batch: Vec<_> = (first..=count.min(first + DISORDER - 1)).map(dispatch).collect();
        batch.sort_by_key(|dispatch| dispatch.end);
        batch
    })
}

fn table(folder: &Path, kind: &str, columns: &str) -> io::Result<BufWriter<File>> {
    let mut out = BufWriter::new(File::create(folder.join(format!("run_{kind}.csv")))?);
    writeln!(out, "\"{}\"", columns.replace(' ', "\",\""))?;
    Ok(out)
}

fn agents(folder: &Path) -> io::Result<()> {
    let text = "Node_Id,Logical_Node_Id,Agent_Type,Name\n0,0,CPU,AMD EPYC\n1,1,GPU,gfx90a\n";
    fs::write(folder.join("run_agent_info.csv"), text)
}

/// What `rocprofv3 --pmc SQ_WAVES --output-format csv json` writes.
pub fn counted(folder: &Path, count: u64) -> io::Result<()> {
    agents(folder)?;
    let columns = "Correlation_Id Dispatch_Id Agent_Id Queue_Id Process_Id Thread_Id Grid_Size Kernel_Id \
        Kernel_Name Workgroup_Size LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count SGPR_Count \
        Counter_Name Counter_Value Start_Timestamp End_Timestamp";
    let mut csv = table(folder, "counter_collection", columns)?;
    let mut json = BufWriter::new(File::create(folder.join("run_results.json"))?);
    let symbols: Vec<_> = (1..)
        .zip(KERNELS)
        .map(|(id, name)| format!(r#"{{"kernel_id":{id},"formatted_kernel_name":"{name}"}}"#))
        .collect();
    write!(json, r#"{{"rocprofiler-sdk-tool":[{{"metadata":{{"pid":{PID}}},"#)?;
    write!(json, r#""agents":[{{"id":{{"handle":30717}},"type":2,"name":"gfx90a","node_id":1}}],"#)?;
    write!(json, r#""counters":[{{"id":{{"handle":3207}},"name":"SQ_WAVES"}}],"#)?;
    write!(json, r#""kernel_symbols":[{}],"callback_records":{{"counter_collection":["#, symbols.join(","))?;
    for (place, dispatch) in dispatches(count).enumerate() {
        let Dispatch { id, kernel, queue, grid, start, end } = dispatch;
        let (name, kernel, waves) = (KERNELS[kernel], kernel + 1, grid / 64);
        write!(csv, r#"{id},{id},"Agent 1",{queue},{PID},{PID},{grid},{kernel},"{name}",256,0,0,4,4,16,"#)?;
        writeln!(csv, r#""SQ_WAVES",{waves}.000000,{start},{end}"#)?;
        json.write_all(if place == 0 { b"" } else { b"," })?;
        counter_record(&mut json, &dispatch)?;
    }
    write!(json, r#"]}},"buffer_records":{{"kernel_dispatch":[]}}}}]}}"#)?;
    csv.flush().and(json.flush())
}

fn counter_record(out: &mut impl Write, dispatch: &Dispatch) -> io::Result<()> {
    let Dispatch { id, kernel, queue, grid, start, end } = dispatch;
    write!(out, r#"{{"thread_id":{PID},"dispatch_data":{{"size":168,"#)?;
    write!(out, r#""correlation_id":{{"internal":{id},"external":0}},"#)?;
    write!(out, r#""start_timestamp":{start},"end_timestamp":{end},"dispatch_info":{{"size":72,"#)?;
    write!(
        out,
        r#""agent_id":{{"handle":30717}},"queue_id":{{"handle":{queue}}},"kernel_id":{},"#,
        kernel + 1
    )?;
    write!(out, r#""dispatch_id":{id},"private_segment_size":0,"group_segment_size":0,"#)?;
    write!(out, r#""workgroup_size":{{"x":256,"y":1,"z":1}},"grid_size":{{"x":{grid},"y":1,"z":1}}}}}},"#)?;
    let instance = format!(r#"{{"counter_id":{{"handle":3207}},"value":{}.0}}"#, grid / 64 / INSTANCES);
    let instances = vec![instance; INSTANCES as usize].join(",");
    write!(out, r#""records":[{instances}],"stream_id":{{"handle":{queue}}}}}"#)
}

/// What `rocprofv3 --runtime-trace --output-format csv` writes, for steps of 100 launches.
pub fn traced(folder: &Path, count: u64) -> io::Result<()> {
    const CALL_COLUMNS: &str =
        "Domain Function Process_Id Thread_Id Correlation_Id Start_Timestamp End_Timestamp";
    agents(folder)?;
    let columns = "Kind Agent_Id Queue_Id Stream_Id Thread_Id Dispatch_Id Kernel_Id Kernel_Name Correlation_Id \
        Start_Timestamp End_Timestamp LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count SGPR_Count \
        Workgroup_Size_X Workgroup_Size_Y Workgroup_Size_Z Grid_Size_X Grid_Size_Y Grid_Size_Z";
    let mut kernels = table(folder, "kernel_trace", columns)?;
    for Dispatch { id, kernel, queue, grid, start, end } in dispatches(count) {
        write!(kernels, r#""KERNEL_DISPATCH","Agent 1",{queue},{queue},{PID},{id},{},"#, kernel + 1)?;
        writeln!(kernels, r#""{}",{},{start},{end},0,0,4,4,16,256,1,1,{grid},1,1"#, KERNELS[kernel], 3 * id)?;
    }
    let mut calls = table(folder, "hip_api_trace", CALL_COLUMNS)?;
    let mut ranges = table(folder, "marker_api_trace", CALL_COLUMNS)?;
    let row = |out: &mut BufWriter<File>, domain, name, correlation, start, length| {
        writeln!(out, r#""{domain}","{name}",{PID},{PID},{correlation},{start},{}"#, start + length)
    };
    for id in 1..=count {
        let at = launch_time(id);
        row(&mut calls, "HIP_RUNTIME_API_EXT", "hipGetDevice", 3 * id - 1, at - 500, 100)?;
        row(&mut calls, "HIP_RUNTIME_API_EXT", "hipLaunchKernel", 3 * id, at, 4_000)?;
        if id % 100 == 1 {
            row(&mut ranges, "MARKER_CORE_RANGE_API", "step", 3 * id - 2, at - 1_000, 100 * STEP_NS - 100)?;
        }
    }
    kernels.flush().and(calls.flush()).and(ranges.flush())
}
