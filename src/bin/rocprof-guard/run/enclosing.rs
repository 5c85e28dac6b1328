//! A `run` inside another's job. It reports to that one as a single process, whose work is its whole job's.

use rocprof_guard::job::Summary;
use rocprof_guard::report::channel::{Message, Ticket};
use rocprof_guard::report::store::ReportFile;
use rocprof_guard::report::{Ending, FORMAT, Process, Report};
use rocprof_guard::rules;

pub struct Enclosing {
    pub ticket: Ticket,
    process: Process,
    file: ReportFile,
}

impl Enclosing {
    /// From now on the enclosing job, if there is one, cannot pass without this one's verdict.
    pub fn join(command: &str) -> Option<Self> {
        let ticket = Ticket::from_environment()?;
        let (job, program) = (Some(ticket.address.job.clone()), format!("rocprof-guard run {command}"));
        let process = Process { job, program, ..Process::current() };
        let mut enclosing = Self { ticket, process, file: ReportFile::default() };
        enclosing.send(Report::default());
        Some(enclosing)
    }

    /// The command's status is left to whoever started this `run`, as that of any other child is.
    pub fn report(&mut self, summary: &Summary) {
        let mut summary = summary.clone();
        summary.findings.retain(|finding| finding.rule != rules::COMMAND_FAILED);
        summary.judge();
        let is_in_doubt =
            summary.findings.iter().any(|it| it.rule == rules::TIMEOUT || it.rule == rules::INCOMPLETE);
        let did_work = !summary.processes.is_empty() || is_in_doubt;
        self.send(Report { ending: Ending::Finalized, did_work, ..summary.into_report() });
    }

    fn send(&mut self, report: Report) {
        let report = Report { format: FORMAT, process: self.process.clone(), ..report };
        match self.ticket.send(&Message { is_printed: true, ..Message::new(&report, &[]) }) {
            Some(sent) => sent.wait_until_stored(),
            // The exit status still tells of a failure.
            None => _ = self.file.write(&self.ticket.folder, &report),
        }
    }
}
