//! The account: a row for the process and for each region, which opens to its call sites.

use maud::{Markup, html};

use super::numbers::Time;
use super::tables::{count, table};
use crate::report::account::Account;

pub fn regions(accounts: &[Account]) -> Markup {
    let kinds = ["launch", "host-sync", "device-to-host", "host-to-device", "allocation"];
    let blocked = |micros: u64| html! { td.n { @if micros > 0 { (Time(micros as f64 / 1e3)) } } };
    let row = |account: &Account| {
        let sites: Vec<_> = account
            .figures
            .iter()
            .flat_map(|figure| figure.sites.iter().map(move |site| (figure, site)))
            .collect();
        let title =
            html! { @if let Some(region) = &account.region { code { (region) } } @else { "the process" } };
        let site_rows = sites.iter().map(|(figure, site)| {
            html! { td { (figure.kind) } td { code { (site.call) } } td { code.name { (site.site) } } (count(site.count)) (blocked(site.blocked_us)) }
        });
        html! {
            td {
                @if sites.is_empty() { (title) } @else {
                    details { summary { (title) } (table(&["Kind", "Call", "Site"], &["Count", "Blocked"], site_rows)) }
                }
            }
            (count(account.entries))
            @for kind in kinds { (count(account.figures.iter().find(|figure| figure.kind == kind).map_or(0, |figure| figure.count))) }
            (blocked(account.figures.iter().map(|figure| figure.blocked_us).max().unwrap_or(0)))
        }
    };
    let numbers = ["Entries", "Launches", "Syncs", "Downloads", "Uploads", "Allocations", "Host blocked"];
    table(&["Region"], &numbers, accounts.iter().map(row))
}
