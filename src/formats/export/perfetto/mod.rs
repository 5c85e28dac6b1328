//! A Perfetto trace, for ui.perfetto.dev and the trace processor.

mod moments;
mod proto;
mod tracks;

use std::io;

use self::moments::{Moment, Moments};
use self::proto::{EventType, TrackEvent};
use self::tracks::{Track, Tracks};
use super::catalog::Catalog;
use super::record::{Annotation, Call, Family, Frame, Operation, Record};
use super::staging::{Part, Staging};
use super::{Run, Writer};
use crate::event::{AgentId, Dispatch, QueueId, Span, ThreadId};
use crate::report::Finding;

const PUSHED_RANGES: &str = "ROCTx ranges";
const LAUNCHES: &str = "Launches";
const FINDINGS: &str = "Findings";

/// Of the dispatches that never completed, the oldest are drawn: each takes a row of its own.
const MAX_UNFINISHED_SLICES: usize = 64;

pub struct Trace {
    tracks: Tracks,
    moments: Moments,
}

impl Writer for Trace {
    fn write(&mut self, record: &Record, catalog: &Catalog, _: &Staging) -> io::Result<()> {
        let tracks = &mut self.tracks;
        match *record {
            Record::Launch { dispatch, at } => {
                self.moments.add(dispatch, at)?;
                let launch = TrackEvent::named("launch", catalog.kernel(dispatch.kernel).short_name());
                let launch = TrackEvent { flow_id: Some(tracks.unique(dispatch.id.0)), ..launch };
                let track = Track::OfThread(dispatch.thread, LAUNCHES);
                tracks.put(track, EventType::Instant, at, launch.id("dispatch_id", dispatch.id.0), catalog)
            }
            Record::Kernel { dispatch, span } => {
                self.moments.add(dispatch, span.start)?;
                let flow = Some(tracks.unique(dispatch.id.0));
                let kernel = TrackEvent { terminating_flow_id: flow, ..kernel(dispatch, catalog) };
                tracks.slice(Track::Queue(dispatch.agent, dispatch.queue), span, kernel, catalog)
            }
            Record::Counters { dispatch, span, values } => values.iter().try_for_each(|&(counter, value)| {
                [(span.start, value), (span.end, 0.0)].into_iter().try_for_each(|(at, value)| {
                    let reading = TrackEvent { double_counter_value: Some(value), ..Default::default() };
                    tracks.put(
                        Track::Counter(dispatch.agent, counter),
                        EventType::Counter,
                        at,
                        reading,
                        catalog,
                    )
                })
            }),
            Record::Copy { copy, span, .. } => {
                let event = TrackEvent::named("memory_copy", Operation::copy(copy.direction).name);
                let event = event.id("bytes", copy.bytes).id("corr_id", copy.correlation);
                tracks.slice(Track::Copies(copy.to), span, event, catalog)
            }
            Record::Call(ref call) => self.call(call, catalog),
            Record::RangePushed { thread, name, at } => {
                let range = TrackEvent::named("marker_api", name);
                tracks.put(Track::OfThread(thread, PUSHED_RANGES), EventType::SliceBegin, at, range, catalog)
            }
            Record::Entered(frame) => tracks.put(
                Track::Thread(frame.thread),
                EventType::SliceBegin,
                frame.start,
                python_call(&frame),
                catalog,
            ),
            Record::Left { frame, at } => tracks.put(
                Track::Thread(frame.thread),
                EventType::SliceEnd,
                at,
                TrackEvent::default(),
                catalog,
            ),
        }
    }

    fn finish(self: Box<Self>, run: &Run, _: &Staging) -> io::Result<()> {
        let Self { mut tracks, moments } = *self;
        let Run { catalog, report, .. } = run;
        draw_unfinished(&mut tracks, run)?;
        let moments = moments.find(report.findings.iter().filter_map(|finding| finding.place.dispatch_id))?;
        for finding in &report.findings {
            let moment = finding.place.dispatch_id.and_then(|id| *moments.get(&id)?);
            mark(&mut tracks, finding, moment, catalog)?;
        }
        let simulated = if report.simulated { " (simulated)" } else { "" };
        tracks.finish(format!("{}{simulated}", catalog.process.program), catalog)
    }
}

impl Trace {
    pub fn new(catalog: &Catalog, staging: &Staging) -> io::Result<Self> {
        Ok(Self {
            tracks: Tracks::new(staging.create(Part::Perfetto)?, catalog),
            moments: Moments(staging.scratch()?),
        })
    }

    fn call(&mut self, call: &Call, catalog: &Catalog) -> io::Result<()> {
        if call.operation == Operation::PUSHED_RANGE {
            let track = Track::OfThread(call.thread, PUSHED_RANGES);
            return self.tracks.put(
                track,
                EventType::SliceEnd,
                call.span.end,
                TrackEvent::default(),
                catalog,
            );
        }
        let (category, track) = match call.kind.family {
            Family::Hip => ("hip_api", "HIP calls"),
            Family::Hsa => ("hsa_api", "HSA calls"),
            Family::Marker | Family::Gpu => ("marker_api", "ROCTx"),
        };
        let event = TrackEvent::named(category, call.label()).id("corr_id", call.correlation);
        let track = Track::OfThread(call.thread, track);
        match call.operation {
            Operation::MARK => self.tracks.put(track, EventType::Instant, call.span.start, event, catalog),
            _ => self.tracks.slice(track, call.span, event, catalog),
        }
    }
}

fn kernel(dispatch: &Dispatch, catalog: &Catalog) -> TrackEvent {
    let sides = |[x, y, z]: [u32; 3]| format!("{x}x{y}x{z}");
    TrackEvent::named("kernel_dispatch", catalog.kernel(dispatch.kernel).name())
        .id("dispatch_id", dispatch.id.0)
        .id("corr_id", dispatch.correlation)
        .text("grid", sides(dispatch.grid))
        .text("workgroup", sides(dispatch.workgroup.map(u32::from)))
}

fn python_call(frame: &Frame) -> TrackEvent {
    let call = TrackEvent::named(frame.category(), &frame.function.label);
    frame.annotations().fold(call, |call, (name, value)| match value {
        Annotation::Text(text) => call.text(name, text),
        Annotation::Number(number) => call.number(name, number),
    })
}

/// From each one's launch to the end of the run.
fn draw_unfinished(tracks: &mut Tracks, run: &Run) -> io::Result<()> {
    let catalog = run.catalog;
    run.notes.unfinished().take(MAX_UNFINISHED_SLICES).try_for_each(|launch| {
        let agent = catalog.agents.iter().find(|agent| agent.logical_node == launch.agent);
        let track =
            Track::Unfinished(agent.map_or(AgentId(u64::MAX), |agent| agent.id), QueueId(launch.queue));
        let event = TrackEvent::named("unfinished", &launch.kernel).id("dispatch_id", launch.dispatch_id);
        let event = TrackEvent { terminating_flow_id: Some(tracks.unique(launch.dispatch_id)), ..event };
        tracks.slice(track, Span { start: launch.time_ns, end: catalog.times.end }, event, catalog)
    })
}

/// Marks a finding on the track that lists them all, and on the queue or thread where it happened.
fn mark(tracks: &mut Tracks, finding: &Finding, moment: Option<Moment>, catalog: &Catalog) -> io::Result<()> {
    let place = &finding.place;
    let known = |time: &u64| *time != 0;
    let at = moment
        .map(|moment| moment.at)
        .filter(known)
        .or(place.time_ns.filter(known))
        .unwrap_or(catalog.times.end);
    let event = TrackEvent::named("finding", &format!("{}[{}]", finding.severity.name(), finding.rule));
    let mut event = event.text("message", &finding.message).id("count", finding.count);
    let texts = [("details", finding.details.join("\n")), ("backtrace", finding.backtrace.join("\n"))];
    for (name, text) in texts.into_iter().chain(finding.help.clone().map(|help| ("help", help))) {
        if !text.is_empty() {
            event = event.text(name, text);
        }
    }
    let queue = moment.map(|moment| Track::Queue(moment.agent, moment.queue));
    let site = queue.or(place.thread.map(|thread| Track::OfThread(ThreadId(thread), FINDINGS)));
    let mut marked = [Track::Findings].into_iter().chain(site);
    marked.try_for_each(|track| tracks.put(track, EventType::Instant, at, event.clone(), catalog))
}
