//! The things that records refer to by id.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::event::{
    Agent, AgentId, CodeObject, Counter, CounterId, Event, KernelId, KernelSymbol, Name, Nanos, Span,
    ThreadId, demangle,
};
use crate::report::{Process, Report};
use crate::sorted::sorted_by_key;

/// Stands for the node of an agent that the SDK never announced.
pub const UNKNOWN_NODE: u32 = u32::MAX;
/// Far above what a GPU offers. Corrupt records could bring new ids for ever.
const MAX_COUNTERS: usize = 4096;

pub struct Catalog {
    pub process: Process,
    /// By node.
    pub agents: Vec<Agent>,
    pub kernels: BTreeMap<KernelId, Kernel>,
    pub code_objects: BTreeMap<u64, CodeObject>,
    pub counter_sets: BTreeMap<AgentId, Vec<Counter>>,
    /// Of the threads that are alive.
    pub thread_names: FxHashMap<ThreadId, Name>,
    /// The earliest and latest time seen.
    pub times: Span,
    unknown_kernel: Kernel,
    /// Of all GPUs, and those that a record had and no GPU was asked for.
    counter_names: BTreeMap<CounterId, String>,
}

#[derive(Default)]
pub struct Kernel {
    pub symbol: KernelSymbol,
    /// Libraries load many thousands of kernels that never run.
    name: OnceCell<String>,
}

impl Kernel {
    pub fn name(&self) -> &str {
        self.name.get_or_init(|| demangle(&self.symbol.name))
    }

    /// The name without its return type, scope and arguments: `scale` for `void ops::scale<float>(float*)`.
    pub fn short_name(&self) -> &str {
        let name = self.name();
        let mut depth = 0_usize;
        let outside_brackets = |&(_, letter): &(usize, char)| {
            match letter {
                ')' | '>' | ']' => depth += 1,
                '(' | '<' | '[' => depth = depth.saturating_sub(1),
                _ => return depth == 0 && letter != ' ',
            }
            false
        };
        let Some((last, letter)) = name.char_indices().rev().find(outside_brackets) else { return name };
        let head = &name[..last + letter.len_utf8()];
        head.rsplit([' ', ':']).next().unwrap_or(head)
    }

    /// What the hardware allots, which is in blocks.
    pub fn lds_block_bytes(&self) -> u64 {
        u64::from(self.symbol.lds_bytes).next_multiple_of(512)
    }
}

impl Catalog {
    pub fn new(process: Process) -> Self {
        Self {
            process,
            agents: Vec::new(),
            kernels: BTreeMap::new(),
            code_objects: BTreeMap::new(),
            counter_sets: BTreeMap::new(),
            thread_names: FxHashMap::default(),
            times: Span::default(),
            unknown_kernel: Kernel::default(),
            counter_names: BTreeMap::new(),
        }
    }

    pub fn learn(&mut self, event: &Event) {
        match event {
            Event::Agent(agent) => {
                self.agents.retain(|known| known.id != agent.id);
                self.agents.push((**agent).clone());
                self.agents = sorted_by_key(self.agents.drain(..), |agent| agent.node);
            }
            Event::Kernel(symbol) => {
                self.kernels.insert(symbol.id, Kernel { symbol: (**symbol).clone(), name: OnceCell::new() });
            }
            Event::CodeLoaded { object, .. } => drop(self.code_objects.insert(object.id, (**object).clone())),
            Event::CounterSet { agent, counters } => {
                self.counter_names.extend(counters.iter().map(|counter| (counter.id, counter.name.clone())));
                self.counter_sets.insert(*agent, counters.clone());
            }
            Event::CounterValue { counter, .. } if self.counter_names.len() < MAX_COUNTERS => {
                self.counter_names.entry(*counter).or_insert_with(|| format!("counter {counter}"));
            }
            Event::ThreadNamed { thread, name } => drop(self.thread_names.insert(*thread, name.clone())),
            Event::ThreadEnded { thread } => drop(self.thread_names.remove(thread)),
            Event::Enqueued { at, .. }
            | Event::RangePushed { at, .. }
            | Event::RangePopped { at, .. }
            | Event::RangeStarted { at, .. }
            | Event::RangeStopped { at, .. }
            | Event::FunctionEntered { at, .. }
            | Event::FunctionLeft { at, .. } => self.see(*at),
            Event::Completed { span, .. } | Event::Counted { span, .. } | Event::CopyEnded { span, .. } => {
                self.see_span(*span);
            }
            Event::Api(call) => self.see_span(call.span),
            _ => {}
        }
    }

    /// A hung run goes on long after its last event.
    pub fn extend_to_end_of(&mut self, report: &Report) {
        report.findings.iter().filter_map(|finding| finding.place.time_ns).for_each(|time| self.see(time));
        let last_progress = report.timeline.iter().find(|sample| sample.completed == report.totals.completed);
        if !report.in_flight.is_empty()
            && let (Some(progress), Some(end)) = (last_progress, report.timeline.last())
        {
            self.see(self.times.end.saturating_add(((end.ms - progress.ms) * 1e6) as Nanos));
        }
    }

    fn see_span(&mut self, span: Span) {
        self.see(span.start);
        self.see(span.end);
    }

    fn see(&mut self, time: Nanos) {
        if time != 0 && (self.times.start == 0 || time < self.times.start) {
            self.times.start = time;
        }
        self.times.end = self.times.end.max(time);
    }

    pub fn agent(&self, id: AgentId) -> Option<&Agent> {
        self.agents.iter().find(|agent| agent.id == id)
    }

    /// The number that rocprofv3 gives an agent by default.
    pub fn logical_node(&self, id: AgentId) -> u32 {
        self.agent(id).map_or(UNKNOWN_NODE, |agent| agent.logical_node)
    }

    /// A kernel that the SDK never announced has an empty name.
    pub fn kernel(&self, id: KernelId) -> &Kernel {
        self.kernels.get(&id).unwrap_or(&self.unknown_kernel)
    }

    pub fn counter_name(&self, id: CounterId) -> &str {
        self.counter_names.get(&id).map_or("unknown counter", String::as_str)
    }

    /// Each GPU's counters, then any others that records had, so that every record resolves.
    pub fn counters(&self) -> Vec<(AgentId, Counter)> {
        let sets = self.counter_sets.iter();
        let mut all: Vec<_> =
            sets.flat_map(|(&agent, set)| set.iter().map(move |it| (agent, it.clone()))).collect();
        for (&id, name) in &self.counter_names {
            if all.iter().all(|(_, known)| known.id != id) {
                all.push((AgentId::default(), Counter { id, name: name.clone(), ..Counter::default() }));
            }
        }
        all
    }
}

/// A numeric column of the agent table, or 0 if the source did not give it.
pub fn property(agent: &Agent, name: &str) -> u64 {
    agent.properties.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map_or(0, |&(_, value)| value)
}

/// The numeric columns of the agent table, in rocprofv3's order and spelling.
pub fn property_names() -> impl Iterator<Item = &'static str> {
    "Cpu_Cores_Count Simd_Count Cpu_Core_Id_Base Simd_Id_Base Max_Waves_Per_Simd Lds_Size_In_Kb Gds_Size_In_Kb \
     Num_Gws Wave_Front_Size Num_Xcc Cu_Count Array_Count Num_Shader_Banks Simd_Arrays_Per_Engine \
     Cu_Per_Simd_Array Simd_Per_Cu Max_Slots_Scratch_Cu Gfx_Target_Version Vendor_Id Device_Id Location_Id Domain \
     Drm_Render_Minor Num_Sdma_Engines Num_Sdma_Xgmi_Engines Num_Sdma_Queues_Per_Engine Num_Cp_Queues \
     Max_Engine_Clk_Ccompute Max_Engine_Clk_Fcompute Sdma_Fw_Version Fw_Version Capability Cu_Per_Engine \
     Max_Waves_Per_Cu Family_Id Workgroup_Max_Size Grid_Max_Size Local_Mem_Size Hive_Id Gpu_Id Workgroup_Max_Dim_X \
     Workgroup_Max_Dim_Y Workgroup_Max_Dim_Z Grid_Max_Dim_X Grid_Max_Dim_Y Grid_Max_Dim_Z"
        .split(' ')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_has_no_type_scope_or_arguments() {
        let short = |name: &str| {
            let symbol = KernelSymbol { name: name.into(), ..Default::default() };
            Kernel { symbol, ..Default::default() }.short_name().to_owned()
        };
        assert_eq!(short("_Z3addiPfS_.kd"), "add");
        assert_eq!(short("void ops::scale<std::pair<int, int>, 2>(float (*)(int))"), "scale");
        assert_eq!(short("(anonymous namespace)::größé(int)"), "größé");
        assert_eq!(short("__amd_rocclr_copyBuffer.kd"), "__amd_rocclr_copyBuffer");
        assert_eq!(short("<>"), "<>");
    }
}
