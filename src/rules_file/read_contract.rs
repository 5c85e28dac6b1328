//! Reads `[[contract]]` and `[[suppress]]` tables, and refuses those that could never fail or be judged.

use std::fmt::Display;

use super::read_settings::{adjustable_rule, refuse_misplaced_setting};
use crate::config::value::{Parsed, Value, find};
use crate::config::{Bounds, CallBound, Contract, CounterBound, Pattern, Suppression, Threads};
use crate::event::{Effect, Window};

const CONTRACT_KEYS: &[&str] = &[
    "region",
    "when",
    "warmup",
    "threads",
    "helpers",
    "launches",
    "min_launches",
    "max_launches",
    "only_kernels",
    "never_kernels",
    "max_scratch_bytes",
    "max_kernel_time",
    "counters",
    "forbid",
    "at_most",
    "allow",
    "calls",
    "no_leaks",
    "baseline",
];

/// What a contract with no `region` covers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Covers {
    Process,
    /// The block of code that it was opened around.
    Block,
}

pub(super) fn contract(table: &Value, covers: Covers) -> Parsed<Contract> {
    let mut contract = Contract { location: table.location(), ..Contract::default() };
    let entries = table.entries()?;
    for (key, value) in &entries {
        read_clause(&mut contract, key, value)?;
    }
    if let Some((key, message)) = conflict(&contract, covers) {
        return Err(find(&entries, key).unwrap_or(table).error(message));
    }
    if let Some(value) = find(&entries, "threads")
        && covers == Covers::Process
        && contract.region.is_none()
        && contract.threads != Threads::All
    {
        return Err(value.error("needs a `region`: without one, a contract covers all threads"));
    }
    // A block with no clause asks for its account.
    let wants_account = covers == Covers::Block && entries.is_empty();
    if !has_clause(&contract) && !wants_account {
        return Err(table.error("it could never fail; add a clause such as `max_launches` or `forbid`"));
    }
    Ok(contract)
}

fn read_clause(contract: &mut Contract, key: &str, value: &Value) -> Parsed<()> {
    let kernels = || value.list(|item| item.pattern(Pattern::kernel));
    match key {
        "region" => contract.region = Some(value.pattern(Pattern::region)?),
        "when" => {
            let windows = [("resumed", Window::Resumed), ("paused", Window::Paused)];
            contract.when = Some(value.choice("state", &windows)?);
        }
        "warmup" => contract.warmup = value.count()?,
        "threads" => {
            let choices = [("own", Threads::Own), ("autograd", Threads::Autograd), ("all", Threads::All)];
            contract.threads = value.choice("value", &choices)?;
            contract.names_threads = true;
        }
        "helpers" => contract.helpers = value.boolean()?,
        "launches" if value.is_table() => {
            for (kernel, value) in value.entries()? {
                // As a kernel pattern, `launches = { max = 0 }` would pass nearly any program.
                if matches!(kernel, "min" | "max") {
                    return Err(value.error(format!(
                        "write `{kernel}_launches` for a bound on all kernels, or \"re:{kernel}\" for a kernel's name"
                    )));
                }
                contract.launches.push((value.pattern_of(kernel, Pattern::kernel)?, count_bounds(&value)?));
            }
        }
        "launches" => {
            set_total(&mut contract.total_launches.min, value)?;
            set_total(&mut contract.total_launches.max, value)?;
        }
        "min_launches" => set_total(&mut contract.total_launches.min, value)?,
        "max_launches" => set_total(&mut contract.total_launches.max, value)?,
        "only_kernels" => contract.only_kernels = Some(kernels()?),
        "never_kernels" => contract.never_kernels = kernels()?,
        "max_scratch_bytes" => contract.max_scratch_bytes = Some(value.count()?),
        "max_kernel_time" => contract.max_kernel_time = Some(value.duration()?),
        "counters" if value.is_table() => {
            for (counter, bounds) in value.entries()? {
                contract.counters.extend(bounds.list::<_, Vec<_>>(|item| counter_bound(counter, item))?);
            }
        }
        "counters" => {
            return Err(value.error(
                "in a contract this takes bounds, such as { SQ_WAVES = { min = 1 } }; \
                 the list of counters to collect goes above the first table",
            ));
        }
        "forbid" => {
            for item in value.items() {
                set_budget(contract, effect(item.text()?, &item)?, 0, &item)?;
            }
        }
        "at_most" => {
            for (name, budget) in value.entries()? {
                set_budget(contract, effect(name, &budget)?, budget.count()?, &budget)?;
            }
        }
        "allow" => contract.allow = value.list(|item| effect(item.text()?, item))?,
        "calls" => {
            for (function, value) in value.entries()? {
                contract.calls.push(call_bound(function, &value)?);
            }
        }
        "no_leaks" => contract.no_leaks = value.boolean()?,
        "baseline" if value.text().is_ok() => refuse_misplaced_setting(key, value)?,
        "baseline" => contract.baseline = value.boolean()?,
        _ => {
            refuse_misplaced_setting(key, value)?;
            return Err(value.unknown_key(key, CONTRACT_KEYS));
        }
    }
    Ok(())
}

/// A key that makes no sense beside the others, and why.
fn conflict(contract: &Contract, covers: Covers) -> Option<(&'static str, String)> {
    let has_region = contract.region.is_some();
    let banned = |effect: &Effect| contract.budgets.get(effect) == Some(&0);
    if let Bounds { min: Some(min), max: Some(max) } = contract.total_launches
        && min > max
    {
        Some(("min_launches", format!("{min} is above `max_launches`, which is {max}")))
    } else if contract.warmup > 0 && !has_region {
        Some(("warmup", "needs a `region`, whose first entries it skips".into()))
    } else if !contract.allow.is_empty() && !has_region && covers == Covers::Process {
        Some(("allow", "needs a `region`, which it exempts from the contracts around it".into()))
    } else if contract.when == Some(Window::Paused) && !contract.counters.is_empty() {
        Some(("counters", "nothing is counted while paused, so this could never be judged".into()))
    } else {
        let both = contract.allow.iter().find(banned)?;
        Some(("allow", format!("`{}` is both allowed and forbidden", both.name())))
    }
}

fn has_clause(contract: &Contract) -> bool {
    contract.needs_kernel_names()
        || can_fail(contract.total_launches)
        || !contract.budgets.is_empty()
        || !contract.allow.is_empty()
        || !contract.calls.is_empty()
        || contract.no_leaks
}

fn set_total(end: &mut Option<u64>, value: &Value) -> Parsed<()> {
    match end.replace(value.count()?) {
        Some(_) => {
            Err(value.error("give an exact `launches`, or `min_launches` and `max_launches`, not both"))
        }
        None => Ok(()),
    }
}

fn set_budget(contract: &mut Contract, effect: Effect, budget: u64, value: &Value) -> Parsed<()> {
    match contract.budgets.insert(effect, budget) {
        Some(other) if other != budget => {
            Err(value.error(format!("`{}` is in both `forbid` and `at_most`", effect.name())))
        }
        _ => Ok(()),
    }
}

fn effect(name: &str, value: &Value) -> Parsed<Effect> {
    value.choice_of(name, "effect", &Effect::ALL.map(|effect| (effect.name(), effect)))
}

/// Counts and counters are never negative, so a minimum of 0 alone holds nothing.
fn can_fail<T: Default + PartialOrd>(bounds: Bounds<T>) -> bool {
    bounds.max.is_some() || bounds.min.is_some_and(|min| min > T::default())
}

/// A number, or a table with `min` or `max`. It may also have the keys in `others`.
fn bounds<'a, T>(value: &Value<'a>, read: fn(&Value<'a>) -> Parsed<T>, others: &[&str]) -> Parsed<Bounds<T>>
where
    T: Copy + Default + Display + PartialOrd,
{
    if !value.is_table() {
        return read(value).map(Bounds::exactly);
    }
    let mut bounds = Bounds::default();
    for (key, end) in value.entries()? {
        match key {
            "min" => bounds.min = Some(read(&end)?),
            "max" => bounds.max = Some(read(&end)?),
            _ if others.contains(&key) => {}
            _ => return Err(end.unknown_key(key, &[&["min", "max"], others].concat())),
        }
    }
    match bounds {
        Bounds { min: Some(min), max: Some(max) } if min > max => {
            Err(value.error(format!("min {min} is above max {max}")))
        }
        _ if !can_fail(bounds) => Err(value.error("it could never fail; give a `max`, or a `min` above 0")),
        _ => Ok(bounds),
    }
}

fn count_bounds(value: &Value) -> Parsed<Bounds<u64>> {
    bounds(value, Value::count, &[])
}

fn counter_bound(counter: &str, value: &Value) -> Parsed<CounterBound> {
    const MAX_NAME_BYTES: usize = 256;
    if counter.len() > MAX_NAME_BYTES {
        return Err(value.error(format!("a counter's name has at most {MAX_NAME_BYTES} bytes")));
    }
    let entries = if value.is_table() { value.entries()? } else { Vec::new() };
    Ok(CounterBound {
        counter: counter.to_owned(),
        kernel: find(&entries, "kernel").map(|kernel| kernel.pattern(Pattern::kernel)).transpose()?,
        bounds: bounds(value, Value::number, &["kernel"])?,
    })
}

fn call_bound(function: &str, value: &Value) -> Parsed<CallBound> {
    const KEYS: &[&str] = &["count", "depth", "at_depth"];
    let function = value.pattern_of(function, Pattern::region)?;
    let mut bound =
        CallBound { function, count: Bounds::default(), depth: Bounds::default(), at_depth: Vec::new() };
    let entries = if value.is_table() { value.entries()? } else { Vec::new() };
    if entries.iter().all(|(key, _)| matches!(*key, "min" | "max")) {
        return Ok(CallBound { count: count_bounds(value)?, ..bound });
    }
    for (key, value) in &entries {
        match *key {
            "count" => bound.count = count_bounds(value)?,
            "depth" => bound.depth = count_bounds(value)?,
            "at_depth" => {
                for (depth, count) in value.entries()? {
                    let depth = depth.parse().map_err(|_| count.error("a depth is a whole number"))?;
                    bound.at_depth.push((depth, count_bounds(&count)?));
                }
                if bound.at_depth.is_empty() {
                    return Err(value.error("it could never fail; give a count for a depth"));
                }
            }
            _ => return Err(value.unknown_key(key, KEYS)),
        }
    }
    Ok(bound)
}

pub(super) fn suppression(table: &Value) -> Parsed<Suppression> {
    const KEYS: &[&str] =
        &["rule", "reason", "arch", "kernel", "region", "counter", "call", "frame", "file", "library"];
    let entries = table.entries()?;
    if let Some((key, value)) = entries.iter().find(|(key, _)| !KEYS.contains(key)) {
        refuse_misplaced_setting(key, value)?;
        return Err(value.unknown_key(key, KEYS));
    }
    let required = |key, purpose| {
        find(&entries, key).ok_or_else(|| table.error(format!("needs a `{key}`, which says {purpose}")))
    };
    let pattern = |key, compile| find(&entries, key).map(|value| value.pattern(compile)).transpose();
    let rule = required("rule", "what it suppresses")?;
    Ok(Suppression {
        location: table.location(),
        rule: adjustable_rule(rule.text()?, rule)?,
        reason: required("reason", "why the finding is acceptable")?.text()?.to_owned(),
        arch: pattern("arch", Pattern::region)?,
        kernel: pattern("kernel", Pattern::kernel)?,
        region: pattern("region", Pattern::region)?,
        counter: pattern("counter", Pattern::region)?,
        call: pattern("call", Pattern::region)?,
        frame: pattern("frame", Pattern::kernel)?,
        file: pattern("file", Pattern::kernel)?,
        library: pattern("library", Pattern::kernel)?,
    })
}

pub(super) fn is_key(key: &str) -> bool {
    CONTRACT_KEYS.contains(&key)
}
