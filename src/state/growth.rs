//! How much one line has held over the run, in a fixed number of samples.

/// The samples of a whole run. When they are used up, neighbours are joined.
const SAMPLES: u64 = 64;
/// Most lines never hold more than a few things, and need no samples.
const PEAKS_BEFORE_SAMPLING: u64 = 4;

/// The program's progress, counted in calls.
#[derive(Clone, Copy, Debug, Default)]
pub struct Clock {
    pub launches: u64,
    /// Those, with copies, fills and uses of events.
    pub work: u64,
    /// Those, with the calls that make memory or a handle.
    pub ticks: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Level {
    pub count: u64,
    pub bytes: u64,
    /// How often the count or the bytes have been higher than ever before.
    pub peaks: u64,
}

impl Level {
    fn min(self, other: Self) -> Self {
        Self {
            count: self.count.min(other.count),
            bytes: self.bytes.min(other.bytes),
            peaks: self.peaks.min(other.peaks),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Growth {
    pub live: Level,
    pub began: Clock,
    pub last_peak: Clock,
    highest: Level,
    /// The lowest level in each stretch of `2^shift` ticks.
    lows: Vec<Level>,
    shift: u32,
    /// The tick of the last release, with the level and the last sample from before that tick's releases.
    before_releases: Option<(u64, Level, Level)>,
}

impl Growth {
    pub(super) fn new(now: Clock) -> Self {
        Self { began: now, ..Self::default() }
    }

    pub(super) fn add(&mut self, bytes: u64, now: Clock) {
        if self.live.peaks >= PEAKS_BEFORE_SAMPLING {
            self.advance(now);
        }
        self.live.count += 1;
        self.live.bytes = self.live.bytes.wrapping_add(bytes);
        if self.live.count > self.highest.count || self.live.bytes > self.highest.bytes {
            self.highest.count = self.highest.count.max(self.live.count);
            self.highest.bytes = self.highest.bytes.max(self.live.bytes);
            self.live.peaks += 1;
            self.last_peak = now;
        }
    }

    pub(super) fn remove(&mut self, bytes: u64, now: Clock) {
        if !self.lows.is_empty() {
            self.advance(now);
        }
        let before = self.live;
        self.live.count -= 1;
        self.live.bytes = self.live.bytes.wrapping_sub(bytes);
        if let Some(low) = self.lows.last_mut() {
            if self.before_releases.is_none_or(|(tick, ..)| tick != now.ticks) {
                self.before_releases = Some((now.ticks, before, *low));
            }
            *low = low.min(self.live);
        }
    }

    /// Adds the samples up to now. Those from before the first are 0.
    fn advance(&mut self, now: Clock) {
        let level = if self.lows.is_empty() { Level::default() } else { self.live };
        while now.ticks >> self.shift >= SAMPLES {
            self.lows = self.lows.chunks(2).map(|pair| pair[0].min(pair[pair.len() - 1])).collect();
            self.shift += 1;
        }
        self.lows.resize((now.ticks >> self.shift) as usize + 1, level);
    }

    /// As it was before the releases that nothing has followed.
    pub fn before_teardown(&self, now: Clock) -> Self {
        let mut earlier = self.clone();
        if let Some((_, live, low)) = self.before_releases.filter(|&(tick, ..)| tick == now.ticks) {
            earlier.live = live;
            earlier.lows.pop();
            earlier.lows.push(low);
        }
        earlier
    }

    /// The lowest level in each eighth of the run. None for a line that has held too little to be sampled.
    pub fn eighths(&self, now: Clock) -> Option<[Level; 8]> {
        let mut whole = (!self.lows.is_empty()).then(|| self.clone())?;
        whole.advance(now);
        let (lows, count) = (&whole.lows, whole.lows.len());
        Some(std::array::from_fn(|eighth| {
            let (start, end) = (count * eighth / 8, count * (eighth + 1) / 8);
            lows[start..end].iter().fold(lows[start], |low, &other| low.min(other))
        }))
    }
}
