//! rocprofv3's results JSON.

mod records;
mod scan;
mod shape;
mod stream;

use records::Numbering;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::Value;
use stream::Stream;

use super::calls::{Call, Family};
use super::error::Result;
use super::input::{Input, Progress};
use super::limits::{self, MAX_COUNTERS, MAX_PROCESSES_IN_FILE, MAX_SHORT_NAME_BYTES};
use super::record::RangeKind;
use super::trace::{Trace, TraceSink, narrow};
use crate::event::{Agent, AgentId, KernelId};
use crate::formats::export::notes;

/// The only key at the top of a results file.
pub const TOP_KEY: &str = "rocprofiler-sdk-tool";

/// Far more than the SDK's tracing kinds.
const MAX_KINDS: usize = 1024;

pub fn read(input: &Input, progress: &Progress, sink: TraceSink) -> Result<()> {
    let mut stream = Stream::new(input.open(progress)?);
    let mut processes = 0;
    let mut read_process = |stream: &mut Stream| {
        processes += 1;
        limits::check(processes, MAX_PROCESSES_IN_FILE, "processes in one file")?;
        let mut process = ProcessReader::default();
        stream.members(|stream, key| process.read(stream, key))?;
        sink(process.finish(stream)?)
    };
    // Files that were joined hold one document after another.
    while !stream.is_at_end()? {
        stream.members(|stream, key| match key {
            TOP_KEY if stream.peek()? == b'{' => read_process(stream),
            TOP_KEY => stream.elements(&mut read_process),
            _ => stream.skip(),
        })?;
    }
    if processes == 0 { Err(stream.error(&format!("\"{TOP_KEY}\" lists no process"))) } else { Ok(()) }
}

/// A whole number, in any of the spellings that a record's numbers can have.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(try_from = "Value")]
struct Whole(u64);

impl TryFrom<Value> for Whole {
    type Error = &'static str;

    fn try_from(value: Value) -> std::result::Result<Self, Self::Error> {
        let spelt = || scan::parse_whole(value.to_string().trim_matches('"'));
        value.as_u64().or_else(spelt).map(Self).ok_or("expected a whole number")
    }
}

#[derive(Deserialize)]
struct Handle {
    handle: Whole,
}

#[derive(Deserialize)]
struct AgentEntry {
    id: Handle,
    #[serde(rename = "type")]
    kind: Whole,
    #[serde(default)]
    name: String,
    #[serde(default)]
    node_id: Whole,
    logical_node_id: Option<Whole>,
}

#[derive(Deserialize)]
struct CounterEntry {
    id: Handle,
    name: String,
}

#[derive(Deserialize)]
struct SymbolEntry {
    kernel_id: Whole,
    formatted_kernel_name: Option<String>,
    kernel_name: Option<String>,
}

#[derive(Deserialize)]
struct KindEntry {
    kind: String,
    #[serde(default)]
    operations: Vec<String>,
}

#[derive(Deserialize)]
struct LabelEntry {
    key: Whole,
    value: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeEntry {
    hostname: String,
}

#[derive(Default)]
struct ProcessReader {
    trace: Trace,
    numbering: Numbering,
    counter_names: FxHashMap<u64, String>,
    /// By kind, then by operation.
    calls: Vec<Vec<(Call, RangeKind)>>,
}

impl ProcessReader {
    fn read(&mut self, stream: &mut Stream, key: &str) -> Result<()> {
        match key {
            "metadata" => stream.members(|stream, key| self.metadata(stream, key)),
            "agents" => stream.elements(|stream| self.agent(stream.value()?)),
            "counters" => stream.elements(|stream| self.counter(stream.value()?)),
            "kernel_symbols" => stream.elements(|stream| self.symbol(stream.value()?)),
            "strings" => stream.members(|stream, key| match key {
                "buffer_records" => stream.elements(|stream| self.kind(stream.value()?)),
                "marker_api" => stream.elements(|stream| {
                    let label: LabelEntry = stream.value()?;
                    self.trace.add_label(label.key.0, label.value)
                }),
                _ => stream.skip(),
            }),
            "callback_records" | "buffer_records" => stream.members(|stream, key| self.records(stream, key)),
            _ => stream.skip(),
        }
    }

    fn metadata(&mut self, stream: &mut Stream, key: &str) -> Result<()> {
        let process = &mut self.trace.process;
        match key {
            "pid" => process.pid = narrow(stream.value::<Whole>()?.0),
            "node" => process.host = stream.value::<NodeEntry>()?.hostname,
            "command" => {
                process.program =
                    super::program_name(stream.value::<Vec<String>>()?.first().map_or("", |word| word))
            }
            notes::KEY => self.trace.notes = Some(stream.large_value(limits::MAX_NOTES_BYTES)?),
            _ => stream.skip()?,
        }
        Ok(())
    }

    fn records(&mut self, stream: &mut Stream, key: &str) -> Result<()> {
        let Self { trace, numbering, .. } = self;
        match key {
            "kernel_dispatch" => records::dispatches(stream, trace),
            "counter_collection" => records::counter_records(stream, trace, numbering),
            "spm_counter_collection" => records::streamed_records(stream, trace, numbering),
            "memory_copy" => records::copies(stream, trace),
            "hip_api" => records::calls(stream, &records::HIP_CALL, trace, numbering),
            _ if key.ends_with("_api") => records::calls(stream, &records::CALL, trace, numbering),
            _ => stream.skip(),
        }
    }

    fn agent(&mut self, entry: AgentEntry) -> Result<()> {
        const GPU: u64 = 2;
        let is_gpu = entry.kind.0 == GPU;
        self.trace.add_agent(Agent {
            id: AgentId(entry.id.handle.0),
            is_gpu,
            index: self.trace.agents.iter().filter(|agent| agent.is_gpu == is_gpu).count() as u32,
            node: narrow(entry.node_id.0),
            logical_node: narrow(entry.logical_node_id.unwrap_or(entry.node_id).0),
            name: entry.name,
            ..Agent::default()
        })
    }

    fn counter(&mut self, entry: CounterEntry) -> Result<()> {
        limits::check(entry.name.len(), MAX_SHORT_NAME_BYTES, "bytes in a counter's name")?;
        self.counter_names.insert(entry.id.handle.0, entry.name);
        limits::check(self.counter_names.len(), MAX_COUNTERS, "counters")
    }

    fn symbol(&mut self, entry: SymbolEntry) -> Result<()> {
        match entry.formatted_kernel_name.filter(|name| !name.is_empty()).or(entry.kernel_name) {
            // Unused places of the list hold kernel 0.
            Some(name) if entry.kernel_id.0 != 0 => {
                self.trace.kernels.define(KernelId(entry.kernel_id.0), &name)
            }
            _ => Ok(()),
        }
    }

    fn kind(&mut self, entry: KindEntry) -> Result<()> {
        let family = Family::of(entry.kind.as_bytes());
        limits::check(entry.operations.len(), 8 * MAX_KINDS, "operations of one kind")?;
        self.calls.push(
            entry.operations.iter().map(|name| (Call::classify(family, name), RangeKind::of(name))).collect(),
        );
        limits::check(self.calls.len(), MAX_KINDS, "kinds of record")
    }

    fn finish(self, stream: &Stream) -> Result<Trace> {
        let Self { mut trace, numbering, mut counter_names, calls } = self;
        for (handle, index) in numbering.counters {
            let unlisted =
                || stream.error(&format!("a record has counter {handle}, which \"counters\" does not list"));
            trace.counters[usize::from(index)] = counter_names.remove(&handle).ok_or_else(unlisted)?;
        }
        let other = (Call::Other, RangeKind::Other);
        trace.operations = vec![other; numbering.operations.len()];
        for ((kind, operation, has_null), place) in numbering.operations {
            let unlisted =
                || stream.error(&format!("a call is of kind {kind}, which \"strings\" does not list"));
            let operations = calls.get(kind as usize).ok_or_else(unlisted)?;
            let (call, range) = operations.get(operation as usize).copied().unwrap_or(other);
            trace.operations[usize::from(place)] =
                (if has_null { call.with_null_argument() } else { call }, range);
        }
        Ok(trace)
    }
}
