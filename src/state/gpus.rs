//! The GPUs, and how findings name them and the work on them.

use super::{KernelIndex, State};
use crate::event::{Agent, AgentId, Dispatch, ThreadId};
use crate::report::Place;

pub struct Gpu {
    pub id: AgentId,
    pub index: u32,
    pub arch: String,
    pub enqueued: u64,
    pub completed: u64,
}

impl Gpu {
    pub fn is_busy(&self) -> bool {
        self.enqueued > self.completed
    }
}

impl std::fmt::Display for Gpu {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.arch.as_str() {
            "" => write!(out, "GPU {}", self.index),
            arch => write!(out, "GPU {} ({arch})", self.index),
        }
    }
}

impl State {
    pub fn add_agent(&mut self, agent: &Agent) {
        if agent.is_gpu && self.gpu(agent.id).is_none() {
            // GPUs that xGMI links form a hive.
            self.has_peer_links |= agent.properties.iter().any(|&(name, id)| name == "hive_id" && id != 0);
            // An APU is one node with both kinds of core.
            self.memory.is_host_reachable |=
                agent.properties.iter().any(|&(name, cores)| name == "cpu_cores_count" && cores > 0);
            let arch = agent.name.clone();
            self.gpus.push(Gpu { id: agent.id, index: agent.index, arch, enqueued: 0, completed: 0 });
        }
    }

    pub fn gpu(&self, agent: AgentId) -> Option<&Gpu> {
        self.gpus.iter().find(|gpu| gpu.id == agent)
    }

    pub(super) fn gpu_mut(&mut self, agent: AgentId) -> Option<&mut Gpu> {
        self.gpus.iter_mut().find(|gpu| gpu.id == agent)
    }

    /// The GPU to name where an event names none. Without dispatch tracing, that is the last to load code.
    pub fn busiest_gpu(&self) -> Option<AgentId> {
        let weight = |gpu: &&Gpu| (gpu.enqueued, Some(gpu.id) == self.kernels.loaded_on);
        self.gpus.iter().max_by_key(weight).map(|gpu| gpu.id)
    }

    pub fn place_on(&self, agent: AgentId) -> Place {
        let gpu = self.gpu(agent);
        let arch = gpu.map(|gpu| gpu.arch.clone()).filter(|arch| !arch.is_empty());
        Place { gpu: gpu.map(|gpu| gpu.index), arch, ..self.here() }
    }

    pub fn place_of(&self, dispatch: &Dispatch, kernel: KernelIndex) -> Place {
        Place {
            kernel: Some(self.kernels[kernel].name.to_string()),
            dispatch_id: Some(dispatch.id.0),
            queue: Some(dispatch.queue.0),
            thread: (dispatch.thread.0 != 0).then_some(dispatch.thread.0),
            ..self.place_on(dispatch.agent)
        }
    }

    /// The place of a call that the thread is making now.
    pub fn place_of_call(&self, thread: ThreadId, call: Option<&str>) -> Place {
        // A call names no GPU, but a suppression by architecture should still reach it.
        let arch = self.busiest_gpu().and_then(|gpu| self.place_on(gpu).arch);
        let region = self.innermost_region(thread).map(|entry| self.regions.name(entry.region).to_string());
        Place { thread: Some(thread.0), call: call.map(str::to_owned), arch, region, ..self.here() }
    }

    /// "GPU 0 (gfx90a)".
    pub fn describe_agent(&self, agent: AgentId) -> String {
        self.gpu(agent).map_or_else(|| format!("agent {agent}"), Gpu::to_string)
    }

    /// "dispatch 7 add(int, float*, float*) on GPU 0 (gfx90a) queue 2".
    pub fn describe(&self, dispatch: &Dispatch, kernel: KernelIndex) -> String {
        let (name, gpu) = (&self.kernels[kernel].name, self.describe_agent(dispatch.agent));
        format!("dispatch {} {name} on {gpu} queue {}", dispatch.id, dispatch.queue)
    }
}
