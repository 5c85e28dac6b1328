//! `check` on what rocprofv3 writes of a program, against the guard's own verdict on it.

use std::collections::BTreeSet;

use rocprof_guard::config::Rules;
use rocprof_guard::formats::read::check_paths;
use rocprof_guard::report::{Report, Rule};
use rocprof_guard::rules;

use crate::real_sdk::rig::{self, Need};
use crate::support::Ran;

fn checked(ran: &Ran, rules: &str) -> Report {
    check_paths(&[ran.path("v3")], &Rules::parse(rules, "guard.toml").unwrap()).unwrap().reports.remove(0)
}

/// The region and effect of each finding under the rule.
fn clauses(report: &Report, rule: Rule) -> BTreeSet<(String, String)> {
    let places = report.findings.iter().filter(|finding| finding.rule == rule).map(|it| it.place.clone());
    places.map(|place| (place.region.unwrap(), place.kind.unwrap())).collect()
}

#[test]
fn files_hide_no_effect_that_the_guard_sees() {
    if !rig::has(Need::Rocprofv3) {
        return;
    }
    let traced = rig::on_gpu().rocprofv3("--runtime-trace").play("scenes", "calls").exits(0);
    let regions = checked(&traced, "").regions;
    // One effect at a time, since a rule's findings fold past a hundred.
    let rules = ["host-sync", "allocation", "device-to-host", "host-to-device"].map(|effect| {
        let contract = |name| format!("[[contract]]\nregion = {name:?}\nforbid = ['{effect}']\n");
        regions.iter().map(|region| contract(&region.name)).collect::<String>()
    });
    let live =
        clauses(&rig::scene("calls").rules(&rules.concat()).exits(86).report(), rules::CONTRACT_FORBIDDEN);
    let files = rules.map(|rules| checked(&traced, &rules));
    let [certain, possible] = [rules::CONTRACT_FORBIDDEN, rules::CONTRACT_UNEXAMINED]
        .map(|rule| files.iter().flat_map(|report| clauses(report, rule)).collect::<BTreeSet<_>>());
    assert_eq!(&(&live - &certain) - &possible, BTreeSet::new());
    assert_eq!(&certain - &live, [("free null".into(), "host-sync".into())].into());
}
