//! A rules file that a run meets: budgets for what was steady, and bans on what never happened.

use std::fmt::Write;

use crate::report::account::{self, Account, Figure, LAUNCH};
use crate::report::text::{printable, quantity};

/// How a suggested file begins.
pub const SIGNATURE: &str = "# Suggested by rocprof-guard";
/// With fewer names, a number in them is taken to be part of the name.
const SHORTEST_SERIES: usize = 3;

pub fn rules(accounts: &[Account], processes: u64) -> String {
    let mut file = format!(
        "{SIGNATURE} from one run, which meets these contracts.\n\
         # Keep those that you mean.\n"
    );
    let (process, regions): (Vec<_>, Vec<_>) = accounts.iter().partition(|account| account.region.is_none());
    for account in &process {
        // Totals grow with the length of a run, so they are bounded only where no region can be.
        write_contract(&mut file, account, None, regions.is_empty());
    }
    for (pattern, account) in join_series(regions, processes) {
        write_contract(&mut file, &account, Some(&pattern), true);
    }
    file
}

/// A regex for the names that differ from this one only in their numbers.
fn with_any_numbers(name: &str) -> String {
    let digits_or_not = name.as_bytes().chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit());
    let part = |part: &[u8]| match part[0].is_ascii_digit() {
        true => "[0-9]+".to_owned(),
        false => regex_syntax::escape(&String::from_utf8_lossy(part)),
    };
    format!("re:{}", digits_or_not.map(part).collect::<String>())
}

/// Gives each region its pattern. Names such as `step 1`, `step 2` and so on, which each come once, become one region.
fn join_series(regions: Vec<&Account>, processes: u64) -> Vec<(String, Account)> {
    let mut groups: Vec<(String, Vec<&Account>)> = Vec::new();
    for account in regions {
        let pattern = with_any_numbers(account.region.as_deref().unwrap_or_default());
        match groups.iter_mut().rfind(|(known, _)| *known == pattern) {
            Some((_, members)) => members.push(account),
            None => groups.push((pattern, vec![account])),
        }
    }
    let alone = |account: &Account| {
        let name = account.region.as_deref().unwrap_or_default();
        let is_plain = !name.starts_with("re:") && !name.trim().is_empty();
        (
            if is_plain { name.to_owned() } else { format!("re:(?:{})", regex_syntax::escape(name)) },
            account.clone(),
        )
    };
    let join = |(pattern, members): (String, Vec<&Account>)| match members.len() >= SHORTEST_SERIES
        && members.iter().all(|member| member.entries <= processes)
    {
        true => vec![(pattern, series(&members))],
        false => members.into_iter().map(alone).collect(),
    };
    groups.into_iter().flat_map(join).collect()
}

fn series(members: &[&Account]) -> Account {
    let joined = |members: &[&Account]| {
        let mut sum = members[0].clone();
        members[1..].iter().for_each(|&member| sum.add(member.clone()));
        sum
    };
    let most = |account: &Account| account.figures.iter().map(|figure| figure.most).collect::<Vec<_>>();
    let (first_half, steady) = (members.len() / 2, joined(&members[members.len() / 2..]));
    let first: Vec<_> = members[..first_half].iter().map(|&member| most(member)).collect();
    let warmup = account::warmup(first.iter().map(Vec::as_slice), &most(&steady), steady.figures[0].least);
    let (all, judged) = (joined(members), joined(&members[warmup..]));
    Account {
        warmup: warmup as u64,
        entries: all.entries,
        has_other_threads: all.has_other_threads,
        ..judged
    }
}

fn write_contract(file: &mut String, account: &Account, region: Option<&str>, has_budgets: bool) {
    let (mut clauses, mut notes, mut banned, mut budgets) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for figure @ Figure { kind, least, most, .. } in &account.figures {
        if figure.is_in_doubt {
            notes.push(format!("No bound on {kind}: the guard could not count all of it."));
        } else if *most == 0 && kind != LAUNCH {
            banned.push(format!("\"{kind}\""));
        } else if !has_budgets {
        } else if least != most {
            notes.push(format!("No bound on {kind}: it varies from {least} to {most}."));
        } else if kind == LAUNCH {
            clauses.push(format!("max_launches = {most}"));
        } else {
            budgets.push(format!("{kind} = {most}"));
            let sites = figure.sites.iter().take(3);
            notes.extend(
                sites.map(|site| format!("{} in {}.", figure.quantity(site.count), printable(&site.site))),
            );
        }
    }
    clauses.extend((!banned.is_empty()).then(|| format!("forbid = [{}]", banned.join(", "))));
    clauses.extend((!budgets.is_empty()).then(|| format!("at_most = {{ {} }}", budgets.join(", "))));
    let title = match region {
        Some(region) => format!("Region {}, from {}.", printable(region), quantity(account.entries, "entry")),
        None => "The whole process.".to_owned(),
    };
    file.push('\n');
    [title].iter().chain(&notes).for_each(|note| _ = writeln!(file, "# {note}"));
    if clauses.is_empty() {
        return file.push_str("# Nothing is steady enough for a contract.\n");
    }
    file.push_str("[[contract]]\n");
    if let Some(region) = region {
        _ = writeln!(file, "region = {}", toml::Value::from(region));
        if account.warmup > 0 {
            _ = writeln!(file, "warmup = {}  # the first entries differ from the rest", account.warmup);
        }
        if account.has_other_threads {
            file.push_str(
                "threads = \"autograd\"  # other threads used the GPU meanwhile; \"all\" would count them\n",
            );
        }
    }
    clauses.iter().for_each(|clause| _ = writeln!(file, "{clause}"));
}
