//! `no_leaks`: an entry releases all that it makes.

use rustc_hash::FxHashMap;

use super::declarations::{CONTRACT_LEAK, CONTRACT_UNEXAMINED};
use super::entry_info::EntryInfo;
use super::plan::Plan;
use crate::report::Finding;
use crate::rules::Findings;
use crate::sorted::sorted_by_key;
use crate::state::{Held, State};

/// Whether an entry covers the thread that made something.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Maker {
    Covered,
    /// The entry does not cover it, and it may work for the entry all the same.
    InDoubt,
}

/// Reports what an entry has left behind, with one finding for each call site.
pub fn judge<'a>(
    left: impl Iterator<Item = (&'a Held, Maker)>,
    plan: &Plan,
    info: &EntryInfo,
    state: &State,
    findings: &mut Findings,
) {
    let mut sites = FxHashMap::default();
    for (held, maker) in left {
        let (_, count, bytes) =
            sites.entry((held.site.stack, held.resource, maker)).or_insert((held.site, 0, 0u64));
        (*count, *bytes) = (*count + 1, bytes.saturating_add(held.bytes));
    }
    let sites = sorted_by_key(sites, |&(key, _)| key);
    for contract in plan.contracts.iter().filter(|contract| contract.no_leaks && info.turn > contract.warmup)
    {
        for &((stack, resource, maker), (site, count, bytes)) in &sites {
            let rule = if maker == Maker::Covered { CONTRACT_LEAK } else { CONTRACT_UNEXAMINED };
            findings.raise_at(rule, info.subject(contract, (resource, maker)), stack, state, || {
                let (who, thread) = (info.who(contract), state.threads.describe(site.thread));
                let what = format!("{} from {}", resource.amount(count, bytes), site.function.name);
                let finding = match maker {
                    Maker::Covered => Finding::new(rule, format!("{who} left behind {what}"))
                        .detail(format!("on {thread}"))
                        .help("release it before the end, or make it beforehand"),
                    Maker::InDoubt => Finding::new(rule, format!("{who} does not cover {thread}, which left behind {what}"))
                        .help("if that thread works for the region, set threads = \"all\"; if not, set threads = \"own\""),
                };
                info.locate(contract, finding.at(state.place_of_site(site)))
            });
        }
    }
}
