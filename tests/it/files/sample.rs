//! Small runs, told as a program's steps and written as rocprofv3 would.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::check;
use crate::support::Run;

pub const PID: u64 = 4100;
pub const AGENTS: &str = "Node_Id,Logical_Node_Id,Agent_Type,Name\n0,0,CPU,EPYC\n1,1,GPU,gfx90a\n";
pub const COUNTER_HEADER: &str = "Correlation_Id,Dispatch_Id,Agent_Id,Queue_Id,Process_Id,Thread_Id,Grid_Size,\
    Kernel_Name,Workgroup_Size,Scratch_Size,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp";
const KERNEL_HEADER: &str = "Kind,Agent_Id,Queue_Id,Thread_Id,Dispatch_Id,Kernel_Name,Correlation_Id,\
    Start_Timestamp,End_Timestamp,Scratch_Size,Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,\
    Grid_Size_Y,Grid_Size_Z";
const CALL_HEADER: &str = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp";
const HIP: &str = "HIP_RUNTIME_API_EXT";
const RANGE: &str = "MARKER_CORE_RANGE_API";
/// Kernels run long after their launch, so that only a join can place them in a range.
const GPU_LAG: u64 = 1500;

#[derive(Clone)]
pub struct Kernel {
    pub id: u64,
    pub name: String,
    pub thread: u64,
    pub correlation: u64,
    pub start: u64,
    pub end: u64,
    pub counters: Vec<(&'static str, f64)>,
}

#[derive(Clone)]
struct Call {
    domain: &'static str,
    function: String,
    thread: u64,
    correlation: u64,
    start: u64,
    end: u64,
    status: u64,
}

#[derive(Clone)]
pub struct Sample {
    pub pid: u64,
    /// The thread that takes the next steps.
    pub thread: u64,
    pub traces_hip: bool,
    /// What each later kernel counts.
    pub counters: Vec<(&'static str, f64)>,
    pub kernels: Vec<Kernel>,
    calls: Vec<Call>,
    copies: Vec<(&'static str, u64, u64)>,
    open_ranges: Vec<Call>,
    now: u64,
    correlation: u64,
}

impl Sample {
    pub fn new() -> Self {
        Self::of_process(PID)
    }

    pub fn of_process(pid: u64) -> Self {
        let (counters, kernels, calls, copies, open_ranges) = Default::default();
        let now = pid * 1_000_000_000;
        Self {
            pid,
            thread: pid,
            traces_hip: true,
            counters,
            kernels,
            calls,
            copies,
            open_ranges,
            now,
            correlation: 0,
        }
    }

    /// Three kernels of 4 waves, with counters and without calls.
    pub fn counted() -> Self {
        let counters = vec![("SQ_WAVES", 4.0), ("FETCH_SIZE", 1234.5)];
        let mut sample = Self { counters, traces_hip: false, ..Self::new() };
        sample.launch("add(int, float*, float*)").launch("void scale<float, 2>(float*)").launch("größe");
        sample
    }

    fn begin(&mut self, domain: &'static str, function: &str) -> Call {
        self.correlation += 1;
        self.now += 100;
        let Self { thread, correlation, now, .. } = *self;
        Call {
            domain,
            function: function.to_owned(),
            thread,
            correlation,
            start: now,
            end: now + 50,
            status: 0,
        }
    }

    pub fn call(&mut self, function: &str) -> &mut Self {
        self.call_with_status(function, 0)
    }

    pub fn call_with_status(&mut self, function: &str, status: u64) -> &mut Self {
        let call = self.begin(HIP, function);
        self.calls.push(Call { status, ..call });
        self
    }

    /// A copy that is large enough to leave a record.
    pub fn copy(&mut self, function: &str, direction: &'static str) -> &mut Self {
        self.call(function);
        self.copies.push((direction, self.correlation, self.now + GPU_LAG));
        self
    }

    pub fn gate(&mut self, function: &str) -> &mut Self {
        let call = self.begin("MARKER_CONTROL_API", function);
        self.calls.push(call);
        self
    }

    pub fn range(&mut self, name: &str, steps: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let range = self.begin(RANGE, name);
        self.open_ranges.push(range);
        steps(self);
        self.now += 100;
        let range = self.open_ranges.pop().unwrap();
        self.calls.push(Call { end: self.now, ..range });
        self
    }

    pub fn on_thread(&mut self, thread: u64, steps: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let usual = std::mem::replace(&mut self.thread, thread);
        steps(self).thread = usual;
        self
    }

    /// As in the SDK, a dispatch has the correlation id of what is open on its thread, or a new one.
    pub fn launch(&mut self, name: &str) -> &mut Self {
        let call = self.begin(HIP, "hipLaunchKernel");
        let range = self.open_ranges.iter().rfind(|range| range.thread == self.thread && !self.traces_hip);
        let (id, start) = (self.kernels.len() as u64 + 1, self.now + GPU_LAG);
        self.kernels.push(Kernel {
            id,
            name: name.to_owned(),
            thread: self.thread,
            correlation: range.unwrap_or(&call).correlation,
            start,
            end: start + 40,
            counters: self.counters.clone(),
        });
        self.calls.extend(self.traces_hip.then_some(call));
        self
    }

    pub fn counter_csv(&self) -> String {
        let rows =
            self.kernels.iter().flat_map(|Kernel { id, name, thread, correlation, start, end, counters }| {
                counters.iter().map(move |(counter, value)| {
                    let launch = format!("{correlation},{id},\"Agent 1\",1,{},{thread},256", self.pid);
                    format!("{launch},\"{name}\",64,0,\"{counter}\",{value:.6},{start},{end}")
                })
            });
        table(COUNTER_HEADER, rows)
    }

    pub fn kernel_csv(&self) -> String {
        let rows = self.kernels.iter().rev().map(|Kernel { id, name, thread, correlation, start, end, .. }| {
            format!("KERNEL_DISPATCH,Agent 1,1,{thread},{id},\"{name}\",{correlation},{start},{end},0,64,1,1,256,1,1")
        });
        table(KERNEL_HEADER, rows)
    }

    fn call_csv(&self, is_hip: bool) -> String {
        let calls = self.calls.iter().filter(|call| (call.domain == HIP) == is_hip);
        let row = |Call { domain, function, thread, correlation, start, end, .. }: &Call| {
            format!("\"{domain}\",\"{function}\",{},{thread},{correlation},{start},{end}", self.pid)
        };
        table(CALL_HEADER, calls.map(row))
    }

    /// By kind. A kind without rows has no file.
    pub fn csv(&self) -> BTreeMap<&'static str, String> {
        let copy =
            |(direction, id, at): &(_, _, u64)| format!("MEMORY_COPY_{direction},{id},{at},{}", at + 10);
        let copies =
            table("Direction,Correlation_Id,Start_Timestamp,End_Timestamp", self.copies.iter().map(copy));
        let tables = [
            ("agent_info", AGENTS.to_owned()),
            ("kernel_trace", self.kernel_csv()),
            ("counter_collection", self.counter_csv()),
            ("hip_api_trace", self.call_csv(true)),
            ("marker_api_trace", self.call_csv(false)),
            ("memory_copy_trace", copies),
        ];
        tables.into_iter().filter(|(_, text)| text.lines().count() > 1).collect()
    }

    /// Adds the CSV files, as `in/<prefix>_<kind>.csv`.
    pub fn write_csv(&self, run: Run, prefix: &str) -> Run {
        self.csv().iter().fold(run, |run, (kind, text)| run.file(&format!("in/{prefix}_{kind}.csv"), text))
    }

    pub fn check_csv(&self) -> Run {
        self.write_csv(check(), "r")
    }

    pub fn check_json(&self) -> Run {
        check().file("in/r_results.json", self.json().to_string())
    }

    /// serde_json sorts the keys, so the records come before the tables that explain them.
    pub fn json(&self) -> Value {
        let counters = ["SQ_WAVES", "FETCH_SIZE", "GRBM_COUNT"];
        let handle = |name| counters.iter().position(|known| *known == name).unwrap() + 70;
        let dispatch = |kernel: &Kernel| {
            let info = json!({
                "agent_id": {"handle": 9}, "queue_id": {"handle": 1}, "dispatch_id": kernel.id,
                "kernel_id": self.kernels.iter().position(|other| other.name == kernel.name).unwrap() + 1,
                "private_segment_size": 0, "workgroup_size": {"x": 64, "y": 1, "z": 1},
                "grid_size": {"x": 256, "y": 1, "z": 1},
            });
            json!({"thread_id": kernel.thread, "correlation_id": {"internal": kernel.correlation},
                "start_timestamp": kernel.start, "end_timestamp": kernel.end, "dispatch_info": info})
        };
        let counted = self.kernels.iter().filter(|kernel| !kernel.counters.is_empty()).map(|kernel| {
            let half = |&(name, value): &(_, f64)| json!({"counter_id": {"handle": handle(name)}, "value": value / 2.0});
            let records: Value = kernel.counters.iter().chain(&kernel.counters).map(half).collect();
            json!({"thread_id": kernel.thread, "dispatch_data": dispatch(kernel), "records": records})
        });
        // Each call is a kind of its own.
        let kind = |call: &Call| {
            let operation = if call.domain == RANGE { "roctxThreadRangeA" } else { &call.function };
            json!({"kind": call.domain, "operations": [operation]})
        };
        let calls = |is_hip: bool| -> Value {
            let record = |(kind, call): (usize, &Call)| {
                json!({"kind": kind, "operation": 0, "thread_id": call.thread, "start_timestamp": call.start,
                    "end_timestamp": call.end, "correlation_id": {"internal": call.correlation},
                    "args": vec![json!({"value": "]}\""}); kind % 3], "retval": {"uint64_t_retval": call.status}})
            };
            self.calls
                .iter()
                .enumerate()
                .filter(|(_, call)| (call.domain == HIP) == is_hip)
                .map(record)
                .collect()
        };
        let copy = |&(direction, id, at): &(&str, u64, u64)| {
            let operation = ["HOST_TO_DEVICE", "DEVICE_TO_HOST", "DEVICE_TO_DEVICE"]
                .iter()
                .position(|it| *it == direction);
            json!({"operation": operation.unwrap() + 2, "correlation_id": {"internal": id},
                "start_timestamp": at, "end_timestamp": at + 10})
        };
        let label = |call: &Call| json!({"key": call.correlation, "value": call.function});
        let symbol =
            |(id, kernel): (u64, &Kernel)| json!({"kernel_id": id, "formatted_kernel_name": kernel.name});
        json!({"rocprofiler-sdk-tool": [{
            "metadata": {"pid": self.pid, "command": ["/bin/app", "--secret"]},
            "agents": [{"id": {"handle": 9}, "type": 2, "name": "gfx90a", "node_id": 1}],
            "counters": counters.map(|name| json!({"id": {"handle": handle(name)}, "name": name})),
            "kernel_symbols": (1..).zip(&self.kernels).map(symbol).collect::<Value>(),
            "strings": {
                "buffer_records": self.calls.iter().map(kind).collect::<Value>(),
                "marker_api": self.calls.iter().filter(|call| call.domain == RANGE).map(label).collect::<Value>(),
            },
            "callback_records": {"counter_collection": counted.collect::<Value>()},
            "buffer_records": {
                "kernel_dispatch": self.kernels.iter().map(dispatch).collect::<Value>(),
                "hip_api": calls(true),
                "marker_api": calls(false),
                "memory_copy": self.copies.iter().map(copy).collect::<Value>(),
            },
        }]})
    }

    /// The same run as CSV and as JSON.
    pub fn in_each_format(&self, rules: &str) -> [crate::support::Ran; 2] {
        [self.check_csv(), self.check_json()].map(|run| run.rules(rules).run())
    }
}

fn table(header: &str, rows: impl Iterator<Item = String>) -> String {
    [header.to_owned()].into_iter().chain(rows).map(|row| row + "\n").collect()
}

pub fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, content.as_ref()).unwrap();
    encoder.finish().unwrap()
}
