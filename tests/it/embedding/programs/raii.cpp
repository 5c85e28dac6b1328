// The C++ header.
#include <hip/hip_runtime_api.h>

#include <rocprof_guard.hpp>
#include <sstream>

#include "check.h"

namespace guard = rocprof_guard;

static const std::chrono::milliseconds patient(PATIENT);

static void finished_scope() {
    sim_start();
    guard::Scope scope("max_launches = 0");
    sim_launch("add");
    const auto findings = scope.finish().findings();
    CHECK(findings.size() == 1 && strcmp(findings[0]->region, "finished_scope") == 0);
    GIVES(INVALID, scope.finish().status());
}

static void unread_and_kept() {
    sim_start();
    guard::Scope scope("max_launches = 1");
    sim_launch("add");
}

static void unread_and_broken() {
    sim_start();
    try {
        guard::Scope scope("max_launches = 0");
        sim_launch("add");
        throw 1;
    } catch (int) {
    }
}

static void unread_and_misspelt() {
    sim_start();
    guard::Scope scope("max_lunches = 1");
    sim_launch("add");
}

static void unread_and_blind() { guard::Scope scope("max_launches = 1"); }

static void regions_and_listeners() {
    CHECK(!guard::active() && guard::start() && guard::active());
    const guard::Result refusal = guard::load_rules("[[contrct]]", "mine");
    CHECK(!refusal);
    HAS(refusal.text().c_str(), "mine:1");
    CHECK(guard::load_rules("[[contract]]\nregion = 'step'\nmax_launches = 1"));

    std::vector<std::string> heard;
    guard::Listener listener([&](const guard::Finding& finding) { heard.push_back(finding.rule); });
    for (int launches = 1; launches <= 2; ++launches) {
        {
            guard::Region step("step");
            for (int i = 0; i < launches; ++i) sim_launch("add");
        }
        sim_launch("add");
        const guard::Outcome outcome = guard::checkpoint(patient);
        CHECK(bool(outcome) == (launches == 1));
        std::ostringstream text;
        text << outcome;
        CHECK(text.str().empty() == bool(outcome));
        HAS(outcome.json().c_str(), outcome ? "\"pass\"" : "\"fail\"");
    }
    CHECK(heard == std::vector<std::string>{"contract-launches"});
    CHECK(guard::totals().completed == 5);
}

int main(int argc, char** argv) {
    CASE(finished_scope) CASE(unread_and_kept) CASE(unread_and_broken) CASE(unread_and_misspelt)
    CASE(unread_and_blind) CASE(regions_and_listeners)
    return 1;
}
