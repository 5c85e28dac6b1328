//! The account of a run: what each region, and the process, launched, waited for, copied and allocated.

use std::cmp::Reverse;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::text::{PREFIX, printable, quantity, short_name};
use super::words::duration;
use crate::event::Effect;
use crate::sorted::{sorted_by, sorted_by_key};

/// The kind of a figure that counts launches. The others are the names of effects.
pub const LAUNCH: &str = "launch";
/// Of each figure.
pub const SITES_KEPT: usize = 16;
const REGIONS_SHOWN: usize = 8;
const WAITS_SHOWN: usize = 6;
const OTHER_SITES_SHOWN: usize = 2;

/// One region, a scope, or the process. It counts as a contract with no `threads` does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    /// None for the process.
    pub region: Option<String>,
    pub entries: u64,
    /// How many of the first entries did more of something than any later one, or launched less.
    pub warmup: u64,
    /// Threads that it does not cover did GPU work during an entry.
    pub has_other_threads: bool,
    pub figures: Vec<Figure>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Figure {
    pub kind: String,
    pub count: u64,
    /// In one entry after the warm-up.
    pub least: u64,
    pub most: u64,
    /// There may have been more than were counted.
    pub is_in_doubt: bool,
    /// The time that the host spent in calls that wait.
    pub blocked_us: u64,
    /// The busiest first.
    pub sites: Vec<CallSite>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallSite {
    /// The first line of its backtrace.
    pub site: String,
    pub call: String,
    pub count: u64,
    pub blocked_us: u64,
}

/// How many of these first entries are warm-up, given what each later one does at most, and launches at least.
pub fn warmup<'a>(first: impl Iterator<Item = &'a [u64]>, most: &[u64], least_launches: u64) -> usize {
    let stands_out =
        |entry: &[u64]| entry[0] < least_launches || entry.iter().zip(most).any(|(own, most)| own > most);
    (1..).zip(first).filter(|(_, entry)| stands_out(entry)).last().map_or(0, |(number, _)| number)
}

impl Figure {
    /// Joins the sites that are one line, and keeps the busiest.
    pub fn fold_sites(&mut self) {
        let mut sites = sorted_by(self.sites.drain(..), |one, other| {
            (&one.site, &one.call).cmp(&(&other.site, &other.call))
        });
        sites.dedup_by(|next, kept| {
            let is_same = (&next.site, &next.call) == (&kept.site, &kept.call);
            if is_same {
                kept.count = kept.count.saturating_add(next.count);
                kept.blocked_us = kept.blocked_us.saturating_add(next.blocked_us);
            }
            is_same
        });
        self.sites = sorted_by_key(sites, |site| Reverse((site.count, site.blocked_us)));
        self.sites.truncate(SITES_KEPT);
    }

    fn add(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.blocked_us = self.blocked_us.saturating_add(other.blocked_us);
        (self.least, self.most) = (self.least.min(other.least), self.most.max(other.most));
        self.is_in_doubt |= other.is_in_doubt;
        self.sites.extend(other.sites);
        self.fold_sites();
    }

    /// Such as `3 host-syncs` or `1 device-to-host copy`.
    pub fn quantity(&self, count: u64) -> String {
        let is_copy =
            [Effect::DeviceToHost, Effect::HostToDevice].iter().any(|copy| copy.name() == self.kind);
        quantity(count, &format!("{}{}", printable(&self.kind), if is_copy { " copy" } else { "" }))
    }
}

impl Account {
    /// Adds the same region's account from another process.
    pub fn add(&mut self, other: Self) {
        self.entries = self.entries.saturating_add(other.entries);
        self.warmup = self.warmup.max(other.warmup);
        self.has_other_threads |= other.has_other_threads;
        for figure in other.figures {
            match self.figures.iter_mut().find(|own| own.kind == figure.kind) {
                Some(own) => own.add(figure),
                None => self.figures.push(figure),
            }
        }
    }

    pub fn title(&self) -> String {
        self.region.as_ref().map_or("the process".to_owned(), |region| format!("\"{}\"", short_name(region)))
    }

    fn activity(&self) -> u64 {
        self.figures.iter().fold(0, |sum, figure| sum.saturating_add(figure.count))
    }

    fn lines(&self, shows_sites: bool) -> Vec<String> {
        let blocked = |micros| match micros {
            0 => String::new(),
            _ => format!(" ({} blocked)", duration(Duration::from_micros(micros))),
        };
        let figures = || self.figures.iter().filter(|figure| figure.count > 0);
        let totals: Vec<_> =
            figures().map(|figure| figure.quantity(figure.count) + &blocked(figure.blocked_us)).collect();
        let totals = if totals.is_empty() { "no GPU work".to_owned() } else { totals.join(", ") };
        let entries = if self.entries > 1 && self.region.is_some() {
            format!(", {}", quantity(self.entries, "entry"))
        } else {
            String::new()
        };
        let mut lines = vec![format!("{}{entries}: {totals}", self.title())];
        for figure in figures().filter(|figure| shows_sites && figure.kind != Effect::CodeLoad.name()) {
            let shown = if figure.kind == Effect::HostSync.name() { WAITS_SHOWN } else { OTHER_SITES_SHOWN };
            lines.extend(figure.sites.iter().take(shown).map(|site| {
                let (count, blocked) = (figure.quantity(site.count), blocked(site.blocked_us));
                format!("  {count}{blocked}: {} in {}", printable(&site.call), short_name(&site.site))
            }));
        }
        lines
    }
}

/// The process and its busiest regions, without a final newline.
pub fn text(accounts: &[Account]) -> String {
    let shown = sorted_by_key(accounts, |account| (account.region.is_some(), Reverse(account.activity())));
    // Where regions hold all of the waits, the process's own sites would only repeat theirs.
    let waits = |account: &Account| {
        account
            .figures
            .iter()
            .filter(|figure| figure.kind == Effect::HostSync.name())
            .map(|figure| figure.count)
            .sum::<u64>()
    };
    let in_regions = accounts.iter().filter(|account| account.region.is_some()).map(waits).max();
    let shows_sites =
        |account: &Account| account.region.is_some() || in_regions.is_none_or(|most| most < waits(account));
    let mut lines = vec![format!("{PREFIX} account")];
    lines
        .extend(shown.iter().take(1 + REGIONS_SHOWN).flat_map(|account| account.lines(shows_sites(account))));
    if let Some(more @ 1..) = shown.len().checked_sub(1 + REGIONS_SHOWN) {
        lines.push(format!("and {} in the JSON report", quantity(more as u64, "more region")));
    }
    lines.join("\n  ")
}
