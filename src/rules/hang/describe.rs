//! The text of a `hang` finding.

use std::time::Duration;

use super::progress::Subject;
use super::{HANG, Hangs, Polling, Stall};
use crate::event::{Evidence, Task, TaskKind};
use crate::report::words::duration;
use crate::report::{Finding, Place, Severity};
use crate::rules::in_flight::{LINES_SHOWN, describe_task, with_blocked_threads, with_work_in_flight};
use crate::state::State;

impl Hangs {
    pub(super) fn describe(&self, stall: &Stall, now: Duration, state: &State) -> Finding {
        let (waited, observed) = (duration(now.saturating_sub(stall.since)), &state.observed);
        let began = |call| self.progress.began(Subject::from(call)).unwrap_or(now);
        let task = observed.activity.tasks.iter().find(|task| stall.subject == Subject::Task(task.id));
        let own_call = observed.calls.iter().find(|&call| stall.subject == call.into());
        let head = self.progress.heads.get(&stall.subject).and_then(|head| head.queue);

        let (mut finding, what) = if let Some(task) = task {
            let (message, what) = match task.kind {
                TaskKind::Copy { bytes } => {
                    (format!("a copy of {bytes} bytes has not ended for {waited}"), "copy")
                }
                TaskKind::HostFunction { .. } => {
                    (format!("a host function has not returned for {waited}"), "host function")
                }
            };
            (at_task(Finding::new(HANG, message), task, state), what)
        } else if let Some((agent, queue)) = head {
            let message = match stall.is_certain {
                true => format!("no kernel has completed for {waited}"),
                false => format!("queue {queue} has completed no kernel for {waited}"),
            };
            let flights = state.flights(|it| it.agent == agent && (stall.is_certain || it.queue == queue));
            (with_work_in_flight(Finding::new(HANG, message), &flights, state), "kernel")
        } else if let Some(Polling { site, .. }) = self.polling.filter(|_| stall.subject == Subject::Polling)
        {
            let message = format!("{} has found the work not ready for {waited}", site.function.name);
            let finding = Finding::new(HANG, message).at(state.place_of_site(site));
            (finding.called_from(state.backtrace(site.stack)), "work")
        } else {
            let name = own_call.map_or("a HIP call", |call| call.function.name);
            let finding = Finding::new(HANG, format!("{name} has not returned for {waited}"));
            let place = own_call.map(|call| state.place_of_call(call.thread, None)).unwrap_or_default();
            (with_blocked_threads(finding.at(place), state), "call")
        };

        let blocked = observed.calls.iter().filter(|_| stall.is_certain).min_by_key(|&call| began(call));
        if let Some(call) = own_call.or(blocked) {
            let place = &mut finding.place;
            (place.call, place.thread) = (Some(call.function.name.to_owned()), Some(call.thread.0));
            // So that a suppression can match the frames of the blocked thread.
            finding.frames = state.backtrace(call.stack).frames;
        }
        finding.details.extend(observed.calls.iter().take(LINES_SHOWN).map(|call| {
            let (thread, waited) = (state.threads.describe(call.thread), now.saturating_sub(began(call)));
            format!("{thread} has been in {} for {}", call.function.name, duration(waited))
        }));
        if !state.shows(Evidence::Dispatches) && task.is_none_or(Task::is_copy) {
            finding =
                finding.detail("dispatches are not traced, so it may be waiting for a kernel that hangs");
            finding
                .related
                .extend(self.last_launch.map(|site| state.related("the last kernel was launched", site)));
        }
        if !stall.is_certain {
            finding = finding
                .severity(Severity::Warning)
                .detail("other work goes on, so the process is left running");
        } else if state.is_exiting() {
            finding = finding.detail("the program is exiting, and that waits for this work");
        } else if observed.calls.is_empty() && head.is_some() {
            finding = finding
                .detail("no thread is waiting for it, so it may only be its completion record that was lost");
        }
        finding.help(match self.timeout {
            Some(_) => format!("if this {what} is meant to take so long, raise hang_timeout"),
            None => format!(
                "set hang_timeout to end a hung process, or raise it if this {what} is meant to take so long"
            ),
        })
    }
}

/// Places a finding at the call that queued a copy or a host function, and lists the kernels that may be behind it.
pub(super) fn at_task(finding: Finding, task: &Task, state: &State) -> Finding {
    let mut finding = with_work_in_flight(finding, &state.flights(|_| true), state);
    let region = state.observed.queued(task).and_then(|copy| copy.region);
    let waiter = state.observed.calls.first().filter(|_| !task.is_copy());
    let region = region.or_else(|| state.innermost_region(waiter?.thread));
    finding.place = Place {
        region: region.map(|entry| state.regions.name(entry.region).to_string()),
        entry: region.map(|entry| entry.number),
        in_flight: finding.place.in_flight,
        ..state.place_of_call(task.thread, Some(task.call))
    };
    let own = describe_task(task, state);
    finding.related.retain(|related| related.label != own.label || related.backtrace != own.backtrace);
    finding
        .detail(format!("it was queued by {} on {}", task.call, state.threads.describe(task.thread)))
        .called_from(state.backtrace(task.stack))
}
