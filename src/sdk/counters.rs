//! Hardware counters: from names to a configuration per GPU, and the context that collects them.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed, Ordering::SeqCst};
use std::{env, mem, ptr, slice};

use super::bindings::*;
use super::dispatches::{on_counter_record, on_counter_request};
use super::gate::Gate;
use super::library::Library;
use super::tracer::{Context, StartError};
use crate::config::{Settings, nearest};
use crate::event::{Agent, AgentId, Counter, CounterId, Event, Source, Window};
use crate::live::{self, Guard, ffi};

const TAKEN: &str = "another tool is collecting counters, and the SDK lets only one do so";

/// What is collected on each GPU, or why nothing can be.
pub type Configs = Vec<(AgentId, Result<Config, String>)>;

/// A counter, and the handle by which one GPU knows it.
type Supported = (Counter, sdk_counter_id_t);

/// Some builds of SDK 1.1 put an agent above these bits of a handle, and a record's need not be its GPU's.
#[inline]
pub fn counter_of(handle: sdk_counter_id_t) -> CounterId {
    CounterId(handle & 0xffff)
}

pub struct Config {
    id: sdk_counter_config_id_t,
    counters: Vec<Counter>,
}

/// An error is the user's mistake: a name that no GPU has, or more counters than fit.
pub fn configure(library: &Library, gpus: &[Agent], settings: &Settings) -> Result<Configs, String> {
    if settings.counters.is_empty() {
        return Ok(Vec::new());
    }
    let supported_by_gpu: Vec<_> = gpus.iter().map(|gpu| supported(library, gpu)).collect();
    // The SDK takes an empty list and then sends nothing, so misspelt names must be caught here.
    let known = || supported_by_gpu.iter().flatten().flatten().map(|(counter, _)| counter.name.as_str());
    if let Some(name) =
        settings.counters.iter().find(|name| known().next().is_some() && !known().any(|k| k == *name))
    {
        let hint = nearest(name, known())
            .map_or("`rocprofv3 --list-avail` lists them".to_owned(), |nearest| {
                format!("did you mean `{nearest}`?")
            });
        return Err(format!("no GPU here has a counter `{name}`; {hint}"));
    }
    let configure_on = |(gpu, supported): (&Agent, Result<Vec<Supported>, String>)| match supported
        .and_then(|supported| choose(gpu, &supported, &settings.counters))
    {
        Ok(counters) => create(library, gpu, counters).map(|config| (gpu.id, config)),
        Err(reason) => Ok((gpu.id, Err(reason))),
    };
    gpus.iter().zip(supported_by_gpu).map(configure_on).collect()
}

fn choose(gpu: &Agent, supported: &[Supported], names: &[String]) -> Result<Vec<Supported>, String> {
    let find = |name: &str| supported.iter().find(|(counter, _)| counter.name == name).cloned();
    let distinct = names.iter().enumerate().filter(|&(place, name)| !names[..place].contains(name));
    distinct
        .map(|(_, name)| find(name.as_str()).ok_or(format!("{} has no counter `{name}`", gpu.name)))
        .collect()
}

fn supported(library: &Library, gpu: &Agent) -> Result<Vec<Supported>, String> {
    unsafe extern "C" fn collect(
        _: sdk_agent_id_t,
        ids: *mut u64,
        count: usize,
        all: *mut c_void,
    ) -> sdk_status_t {
        if count > 0 {
            // SAFETY: the SDK passes `count` ids, and `all` is the vector below.
            unsafe { (*all.cast::<Vec<u64>>()).extend(slice::from_raw_parts(ids, count)) };
        }
        SDK_STATUS_SUCCESS
    }
    let mut ids = Vec::<u64>::new();
    // SAFETY: the visitor runs only during the call.
    let status =
        unsafe { (library.iterate_agent_supported_counters)(gpu.id.0, Some(collect), (&raw mut ids).cast()) };
    library.check(status).map_err(|reason| format!("the SDK has no counters for {}: {reason}", gpu.name))?;
    // SAFETY: zeros are a valid value, which the SDK fills with null or C strings.
    let describe = |id| unsafe {
        let mut info: sdk_counter_info_t = mem::zeroed();
        library.check((library.query_counter_info)(id, SDK_COUNTER_INFO_VERSION_0, &mut info)).ok()?;
        let [name, description, block, expression] =
            [info.name, info.description, info.block, info.expression].map(|text| ffi::string(text));
        Some((Counter { id: counter_of(id), name, description, block, expression }, id))
    };
    Ok(ids.into_iter().filter_map(describe).collect())
}

/// The outer error is the user's mistake.
fn create(library: &Library, gpu: &Agent, chosen: Vec<Supported>) -> Result<Result<Config, String>, String> {
    let (counters, handles): (Vec<_>, Vec<_>) = chosen.into_iter().unzip();
    let try_first = |count: usize| {
        let mut ids = handles[..count].to_vec();
        let mut id = 0;
        // SAFETY: it reads `count` ids and writes one.
        (unsafe { (library.create_counter_config)(gpu.id.0, ids.as_mut_ptr(), count, &mut id) }, id)
    };
    let (status, id) = try_first(counters.len());
    if status == SDK_STATUS_EXCEEDS_HW_LIMIT {
        let fit = (1..counters.len()).take_while(|&count| try_first(count).0 == SDK_STATUS_SUCCESS).count();
        return Err(format!(
            "too many counters for one pass on {}: `{}` does not fit beside the {fit} before it; split them over runs",
            gpu.name, counters[fit].name
        ));
    }
    let created = library.check(status).map_err(|reason| format!("the SDK refused the counters: {reason}"));
    Ok(created.map(|()| Config { id, counters }))
}

pub struct Counters {
    names: Vec<String>,
    configs: Result<Configs, String>,
    context: Option<Context>,
    /// Whether the guard has claimed the counters. The context may still be stopped, for a pause.
    is_live: AtomicBool,
}

impl Counters {
    pub fn new(library: &'static Library, settings: &Settings, configs: Result<Configs, String>) -> Self {
        let configure = |context| {
            let (configure, none) = (library.configure_callback_dispatch_counting_service, ptr::null_mut());
            // SAFETY: the callbacks last, and need no data.
            library.check(unsafe {
                configure(context, Some(on_counter_request), none, Some(on_counter_record), none)
            })
        };
        let has_any = configs.iter().flatten().any(|(_, config)| config.is_ok());
        let context = (has_any && settings.trace_dispatches).then(|| Context::new(library, configure));
        Self { names: settings.counters.clone(), configs, context, is_live: AtomicBool::new(false) }
    }

    /// Starts to count, and tells the checker what to expect. HSA must be up.
    pub fn start(&self, guard: &Guard, gate: &Gate) {
        let settings = guard.settings();
        if settings.counters.is_empty() {
            return;
        }
        // A forked child goes on counting, but the next attach may not.
        let send = |event| match guard.source() {
            Source::Attached => guard.send(event),
            _ => live::announce(event),
        };
        match gate.hold(|window| self.claim(settings, window == Window::Paused && gate.stops_context())) {
            Err(reason) => send(Event::CountersUnavailable { agent: None, reason }),
            Ok(configs) => {
                for &(agent, ref config) in configs {
                    match config {
                        Ok(config) => send(Event::CounterSet { agent, counters: config.counters.clone() }),
                        Err(reason) => {
                            send(Event::CountersUnavailable { agent: Some(agent), reason: reason.clone() })
                        }
                    }
                }
            }
        }
    }

    fn claim(&self, settings: &Settings, starts_stopped: bool) -> Result<&Configs, String> {
        if settings.counters != self.names {
            return Err("the counters of a process are fixed by the first attach to it".to_owned());
        }
        if !settings.trace_dispatches {
            return Err("counters need `trace_dispatches`".to_owned());
        }
        let configs = self.configs.as_ref().map_err(String::clone)?;
        let Some(context) = &self.context else { return Ok(configs) };
        // With `--selected-regions`, rocprofv3 starts its context only at the first resume, and would die then.
        if env::var("ROCPROF_COUNTER_COLLECTION").is_ok_and(|value| value == "1") {
            return Err(TAKEN.to_owned());
        }
        context.start().map_err(|error| match error {
            StartError::Conflict(_) => TAKEN.to_owned(),
            StartError::Other(reason) => format!("the SDK would not start counting: {reason}"),
        })?;
        if starts_stopped {
            context.stop();
        }
        self.is_live.store(true, SeqCst);
        Ok(configs)
    }

    pub fn stop(&self) {
        self.is_live.store(false, SeqCst);
        if let Some(context) = &self.context {
            context.stop();
        }
    }

    /// Stops or starts the SDK's context, as rocprofv3 does. If a start fails, the missing records show it.
    pub fn follow(&self, window: Window) {
        match self.context.as_ref().filter(|_| self.is_live()) {
            Some(context) if window == Window::Paused => context.stop(),
            Some(context) => _ = context.start(),
            None => {}
        }
    }

    #[inline]
    pub fn is_live(&self) -> bool {
        self.is_live.load(Relaxed)
    }

    pub fn config_for(&self, agent: AgentId) -> Option<sdk_counter_config_id_t> {
        let (_, config) = self.configs.as_ref().ok()?.iter().find(|(gpu, _)| *gpu == agent)?;
        config.as_ref().ok().map(|config| config.id)
    }
}
