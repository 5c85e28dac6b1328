//! Turns a recording into the events that the live guard would send.

use std::collections::HashMap;
use std::fs::File;
use std::io::read_to_string;
use std::path::Path;

use flate2::read::GzDecoder;
use rocprof_guard::check::Checker;
use rocprof_guard::config::Rules;
use rocprof_guard::event::*;
use rocprof_guard::hip;
use rocprof_guard::report::{Ending, Report};

use super::line::Line;

pub fn replay(recording: &Path) -> Report {
    let coverage = Evidence::LaunchCalls | Evidence::Effects | Evidence::Calls | Evidence::Process;
    let mut checker = Checker::new(&Rules::default(), Source::Live, coverage);
    let gpu = Agent { id: AgentId(1), is_gpu: true, name: "gfx942".into(), ..Agent::default() };
    checker.feed(&Event::Agent(Box::new(gpu)));
    let text = read_to_string(GzDecoder::new(File::open(recording).unwrap())).unwrap();
    events(&text).iter().for_each(|(_, event)| checker.feed(event));
    checker.report(Ending::Finalized)
}

/// Each with the number of the line at which it is sent.
fn events(text: &str) -> Vec<(usize, Event)> {
    let (mut events, mut parameters) = (Vec::new(), HashMap::new());
    // The epoch before each line.
    let (mut epochs, mut epoch) = (Vec::new(), 0);
    for (number, text) in text.lines().enumerate() {
        epochs.push(epoch);
        // The guard does not see PyTorch's allocator.
        if text.starts_with(r#"{"block""#) {
            continue;
        }
        let line: Line<'_> = serde_json::from_str(text).unwrap();
        if let Some(kernel) = line.define {
            events.push((
                number,
                Event::KernelNamed { id: KernelId(kernel), name: line.name.to_owned().leak() },
            ));
            parameters.insert(kernel, line.sizes.clone());
        }
        // A driver call that failed under CUDA set no last error, so the program had none to clear.
        let Some(name) = line.call.filter(|_| line.driver == 0 || line.status == 0) else { continue };
        let function = hip::function(name).unwrap();
        let op = match line.kernel {
            Some(kernel) => line.launch(KernelId(kernel), &parameters[&kernel]),
            None => line.op(name),
        };
        let began = line.began.unwrap_or(number);
        let makes = matches!(function.call.role, Role::Allocate | Role::Create | Role::EndCapture);
        epoch += u32::from(makes);
        let call = HipCall {
            // The recordings have no stacks. With one for each function, all its callers share a site.
            stack: StackId(u32::from(function.slot) + 1),
            status: HipStatus(line.status),
            stream: StreamHandle(if function.call.role == Role::Create { 0 } else { line.stream.0 }),
            epoch: if makes { epoch } else { epochs[began] },
            ..HipCall::new(&function.call, ThreadId(line.thread), op)
        };
        events.push((if matches!(call.op, Op::HostFunction) { began } else { number }, Event::Call(call)));
    }
    events.sort_by_key(|&(number, _)| number);
    events
}
