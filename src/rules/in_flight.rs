//! How findings describe the work in flight, and the threads that wait for it.

use rustc_hash::FxHashMap;

use super::Findings;
use crate::event::{Dispatch, Task, TaskKind};
use crate::report::{Finding, Place, Related, Rule};
use crate::sorted::sorted_by_key;
use crate::state::{Flight, KernelIndex, Record, State};

pub const LINES_SHOWN: usize = 8;
/// The most dispatches that a finding or a report lists as in flight.
pub const IN_FLIGHT_LISTED: usize = 256;

/// A finding about one dispatch: its message, then the dispatch described.
pub fn about(
    rule: Rule,
    message: String,
    dispatch: &Dispatch,
    kernel: KernelIndex,
    state: &State,
) -> Finding {
    Finding::new(rule, message).detail(state.describe(dispatch, kernel)).at(state.place_of(dispatch, kernel))
}

/// The ids that a finding lists as in flight.
pub fn oldest_ids(flights: &[&Flight]) -> Vec<u64> {
    flights.iter().take(IN_FLIGHT_LISTED).map(|flight| flight.dispatch.id.0).collect()
}

/// Places a finding at the oldest of `flights`, and adds a line for each of their queues. It also gets all that
/// [`with_blocked_threads`] adds.
pub fn with_work_in_flight(finding: Finding, flights: &[&Flight], state: &State) -> Finding {
    let Some(oldest) = flights.first() else { return with_blocked_threads(finding.at(state.here()), state) };
    let region_of = |flight: &Flight| {
        flight.launch.as_ref()?.region.map(|entry| (state.regions.name(entry.region), entry.number))
    };
    let mut finding = finding.at(Place {
        region: region_of(oldest).map(|(name, _)| name.to_string()),
        entry: region_of(oldest).map(|(_, entry)| entry),
        in_flight: oldest_ids(flights),
        ..state.place_of(&oldest.dispatch, oldest.kernel)
    });
    let mut queues = FxHashMap::default();
    for flight in flights {
        queues.entry((flight.dispatch.agent, flight.dispatch.queue)).or_insert((*flight, 0)).1 += 1;
    }
    let queues = sorted_by_key(queues.into_values(), |(oldest, _)| oldest.dispatch.id);
    for (flight @ Flight { dispatch, kernel, .. }, depth) in queues.iter().take(LINES_SHOWN) {
        let region =
            region_of(flight).map(|(name, entry)| format!(", launched in region \"{name}\", entry {entry}"));
        finding.details.push(format!(
            "{} queue {}: {depth} in flight, oldest is dispatch {} {}{}",
            state.describe_agent(dispatch.agent),
            dispatch.queue,
            dispatch.id,
            state.kernels[*kernel].name,
            region.unwrap_or_default()
        ));
    }
    if queues.len() > LINES_SHOWN {
        finding.details.push(format!("and {} more queues", queues.len() - LINES_SHOWN));
    }
    if let Some(site) = oldest.launch.as_ref().and_then(|launch| launch.site) {
        finding.related.push(state.related(&format!("dispatch {} was launched", oldest.dispatch.id), site));
    }
    with_blocked_threads(finding, state)
}

/// Adds the stacks of the threads that are in HIP calls, and the sites of the oldest copy and host function in flight.
pub fn with_blocked_threads(mut finding: Finding, state: &State) -> Finding {
    let tasks = &state.observed.activity.tasks;
    let oldest = [false, true].map(|is_copy| tasks.iter().find(|task| task.is_copy() == is_copy));
    finding.related.extend(oldest.into_iter().flatten().map(|task| describe_task(task, state)));
    for call in state.observed.calls.iter().take(LINES_SHOWN) {
        let region =
            state.innermost_region(call.thread).map(|entry| (state.regions.name(entry.region), entry.number));
        let within = region.map(|(name, entry)| format!(", in region \"{name}\", entry {entry}"));
        finding.related.push(Related {
            label: format!("blocked in {}{}", call.function.name, within.unwrap_or_default()),
            thread: call.thread.0,
            backtrace: state.backtrace(call.stack).lines,
        });
        let place = &mut finding.place;
        if let Some((name, entry)) = region.filter(|_| place.dispatch_id.is_none() && place.entry.is_none()) {
            (place.region, place.entry) = (Some(name.to_string()), Some(entry));
        }
    }
    finding
}

/// The call that queued a copy or a host function.
pub fn describe_task(task: &Task, state: &State) -> Related {
    let what = match task.kind {
        TaskKind::Copy { bytes } => format!("a copy of {bytes} bytes in flight"),
        TaskKind::HostFunction { runs_on } => format!("the host function that runs on thread {runs_on}"),
    };
    let label = format!("{what} was queued by {}", task.call);
    Related { label, thread: task.thread.0, backtrace: state.backtrace(task.stack).lines }
}

/// `describe` is given a function that makes the finding "COUNTER `fault` in dispatch N".
pub fn raise_on_counter(
    rule: Rule,
    counter: &str,
    &Record { dispatch, kernel, .. }: &Record<'_>,
    state: &State,
    findings: &mut Findings,
    describe: impl FnOnce(&dyn Fn(&str) -> Finding) -> Finding,
) {
    findings.raise(rule, (counter, kernel, dispatch.agent), || {
        let mut finding = describe(&|fault| {
            about(rule, format!("{counter} {fault} in dispatch {}", dispatch.id), dispatch, kernel, state)
        });
        finding.place.counter = Some(counter.to_owned());
        finding
    });
}
