//! `leak`: no line holds more and more for as long as the program works.

use super::{Check, Findings, Moment};
use crate::event::Evidence;
use crate::report::{Finding, History, Rule, RuleId, Severity};
use crate::sorted::sorted_by_key;
use crate::state::{Clock, Growth, Level, Resource, Site, State};

pub const LEAK: Rule = Rule {
    id: RuleId("leak"),
    severity: Severity::Warning,
    is_adjustable: true,
    needs: &[Evidence::Calls],
    history: History::NoLoss,
    text: "\
The memory, events, streams or graphs from one call site grew steadily, in count or in bytes, for as long as the program
worked. The finding gives that site and how much it holds.

    for (...) { hipMalloc(&p, n); step(p); }                // wrong
    for (...) { hipMalloc(&p, n); step(p); hipFree(p); }    // right

The run is cut into eighths by its calls, and judged at each checkpoint and at the end. The least that the site held must
rise in each of the last four eighths, and by 16 steps in all. So pools, caches that fill, warm-up and weights are no
leak, and nothing is reported merely for being live at exit. Nor is what the program releases at its end, except for
events that piled up beside kernel launches: Python destroys leaked ones as it exits.

It cannot see tensors inside a framework's pool until the pool grows, or a leak that is slower than that, starts in the
second half of the run, or stops before its end. A contract with `no_leaks` finds a single object.",
};

/// The least growth over the second half of the run. Events that wait for a busy GPU reach less.
const LEAST_GROWTH: u64 = 16;
/// Things that were made with no GPU work between them are a pool, up to the size of PyTorch's pool of streams.
const LARGEST_IDLE_POOL: u64 = 128;

#[derive(Default)]
pub struct Leaks;

impl Leaks {
    pub const RULES: &[Rule] = &[LEAK];
}

impl Check for Leaks {
    fn examined(&self, _: RuleId, state: &State) -> Option<u64> {
        Some(state.holdings.made)
    }

    fn conclude(&self, moment: Moment, state: &State, findings: &mut Findings) {
        let now = state.clock();
        let sites = state.holdings.sites().filter(|(.., growth)| growth.live.peaks >= LEAST_GROWTH);
        for (resource, site, growth) in sorted_by_key(sites, |(.., growth)| growth.began.ticks) {
            let growth = match resource {
                Resource::Event if growth.last_peak.launches > growth.began.launches => {
                    &growth.before_teardown(now)
                }
                _ => growth,
            };
            if goes_on_growing(growth, now, moment)
                && let Some([.., halfway, a, b, c, last]) = growth.eighths(now)
                && is_steady([halfway, a, b, c, last])
            {
                findings.raise_at(LEAK, resource, site.stack, state, || {
                    describe(resource, site, halfway, growth.live, state)
                });
            }
        }
    }
}

/// False if the program went on to use what it had set up, or may be about to.
fn goes_on_growing(growth: &Growth, now: Clock, moment: Moment) -> bool {
    let Growth { began, last_peak, live, .. } = *growth;
    let keeps_pace =
        |count: fn(Clock) -> u64| 8 * (count(now) - count(last_peak)) <= count(last_peak) - count(began);
    let is_too_large_for_a_pool = matches!(moment, Moment::End(_)) && live.count > LARGEST_IDLE_POOL;
    keeps_pace(|clock| clock.launches)
        && keeps_pace(|clock| clock.work)
        && (last_peak.work > began.work || is_too_large_for_a_pool)
}

fn is_steady(lows: [Level; 5]) -> bool {
    let rises = |measure: fn(Level) -> u64| lows.windows(2).all(|pair| measure(pair[0]) < measure(pair[1]));
    let [halfway, .., last] = lows;
    (rises(|level| level.count) && last.count - halfway.count >= LEAST_GROWTH)
        || (rises(|level| level.bytes)
            && last.count <= halfway.count
            && last.peaks - halfway.peaks >= LEAST_GROWTH)
}

fn describe(resource: Resource, site: Site, halfway: Level, live: Level, state: &State) -> Finding {
    let (call, amount) = (site.function.name, |level: Level| resource.amount(level.count, level.bytes));
    let verb = if resource == Resource::Memory { "free" } else { "destroy" };
    Finding::new(LEAK, format!("what one call of {call} holds grew steadily, to {}", amount(live)))
        .detail(format!("shortly before the middle of the run it held {}", amount(halfway)))
        .help(format!("{verb} each after its last use, or make one and use it again"))
        .at(state.place_of_site(site))
}
