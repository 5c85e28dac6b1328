//! The depth of work in flight over time, in a bounded number of samples.

use std::time::Duration;

use crate::report::Sample;

/// When it has this many, neighbours are joined and later samples span twice as long.
const MAX_SAMPLES: usize = 256;
/// A quiet stretch of more steps than this is never joined to a busy one, whose depth it would take.
const QUIET_STEPS: f64 = 2.0;

#[derive(Default)]
pub struct Timeline {
    start: Option<Duration>,
    samples: Vec<Sample>,
    /// The shortest stretch that gets a sample of its own.
    step_ms: f64,
    /// The stretch since the last sample.
    open: Sample,
    peak: u64,
}

impl Timeline {
    pub fn depth(&mut self, in_flight: usize) {
        self.open.in_flight = self.open.in_flight.max(in_flight as u64);
    }

    pub fn advance(&mut self, now: Duration, in_flight: usize, completed: u64) {
        let ms = self.ms(now);
        (self.open.ms, self.open.completed) = (ms, completed);
        if self.samples.last().is_none_or(|last| ms - last.ms > self.step_ms) {
            self.close(in_flight);
        }
    }

    /// The same where nothing has happened since just after the last call, as between the rows of a file.
    pub fn skip_to(&mut self, now: Duration, in_flight: usize, completed: u64) {
        if self.ms(now) - self.open.ms > QUIET_STEPS * self.step_ms {
            self.open.completed = completed;
            self.close(in_flight);
        }
        self.advance(now, in_flight, completed);
    }

    fn ms(&mut self, now: Duration) -> f64 {
        now.saturating_sub(*self.start.get_or_insert(now)).as_secs_f64() * 1e3
    }

    fn close(&mut self, in_flight: usize) {
        self.peak = self.peak();
        if self.samples.last().is_none_or(|last| last.ms < self.open.ms) {
            self.samples.push(self.open);
        }
        self.open.in_flight = in_flight as u64;
        if self.samples.len() >= MAX_SAMPLES {
            self.coarsen(self.open.ms);
        }
    }

    fn coarsen(&mut self, length_ms: f64) {
        self.step_ms = 2.0 * length_ms / MAX_SAMPLES as f64;
        let step_ms = self.step_ms;
        let mut stretch_start = 0.0;
        // `dedup_by` gives each sample with the one kept before it, which grows until it spans a step.
        self.samples.dedup_by(|next, kept| {
            let joins = kept.ms - stretch_start <= step_ms && next.ms - kept.ms <= QUIET_STEPS * step_ms;
            if joins {
                *kept = Sample { in_flight: kept.in_flight.max(next.in_flight), ..*next };
            } else {
                stretch_start = kept.ms;
            }
            joins
        });
    }

    pub fn peak(&self) -> u64 {
        self.peak.max(self.open.in_flight)
    }

    pub fn samples(&self, completed: u64) -> Vec<Sample> {
        let rest = Sample { completed, ..self.open };
        self.samples.iter().copied().chain((self.samples.last() != Some(&rest)).then_some(rest)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_its_peak_and_its_end_in_few_samples() {
        let mut timeline = Timeline::default();
        for ms in 0..100_000 {
            timeline.depth(if ms == 777 { 50 } else { 1 });
            timeline.advance(Duration::from_millis(ms), 1, ms);
        }
        let samples = timeline.samples(99_999);
        assert!((MAX_SAMPLES / 4..=MAX_SAMPLES).contains(&samples.len()), "{}", samples.len());
        assert_eq!(samples.iter().map(|sample| sample.in_flight).max(), Some(50));
        assert_eq!((timeline.peak(), samples.last().unwrap().ms), (50, 99_999.0));
    }
}
