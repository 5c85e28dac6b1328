// Include this in one or more files of a GoogleTest program, and link to the guard. Each finding then names its test
// and fails it, and a Scope with no name is called after the test. It needs no main() of its own.
#ifndef ROCPROF_GUARD_GTEST_HPP
#define ROCPROF_GUARD_GTEST_HPP

#include <dirent.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "rocprof_guard.hpp"

namespace rocprof_guard {
namespace detail {

// If the guard is not active, this says that HIP has started without it.
inline bool has_opened_gpu_driver() {
    DIR* descriptors = opendir("/proc/self/fd");
    if (!descriptors) return false;
    bool found = false;
    while (const dirent* entry = readdir(descriptors)) {
        char target[16] = {};
        found |= readlinkat(dirfd(descriptors), entry->d_name, target, sizeof target - 1) > 0 &&
                 std::string(target) == "/dev/kfd";
    }
    closedir(descriptors);
    return found;
}

class TestListener : public testing::EmptyTestEventListener {
    // A finding between tests fails the suite or the program. One in SetUpTestSuite() fails the suite's first test.
    void OnTestSuiteEnd(const testing::TestSuite&) override { judge(__FILE__, __LINE__); }
    void OnEnvironmentsSetUpEnd(const testing::UnitTest&) override { judge(__FILE__, __LINE__); }
    void OnEnvironmentsTearDownEnd(const testing::UnitTest&) override { judge(__FILE__, __LINE__); }

    void OnTestStart(const testing::TestInfo& test) override {
        running_test() = std::string(test.test_suite_name()) + "." + test.name();
        rocprof_guard_set_test(running_test().c_str());
    }

    void OnTestEnd(const testing::TestInfo& test) override {
        if (judge(test.file(), test.line()) == ROCPROF_GUARD_NOT_ACTIVE && has_opened_gpu_driver()) {
            ADD_FAILURE_AT(test.file(), test.line()) << "rocprof-guard: " << rocprof_guard_last_error();
        }
        rocprof_guard_set_test(nullptr);
        running_test().clear();
    }

    // The whole finding is on stderr already, except under `rocprof-guard run`, which prints it on its own.
    static std::string failure(const Finding& finding) {
        const std::string text = finding.text;
        return std::getenv("ROCPROF_GUARD_SUPERVISED") ? text : text.substr(0, text.find('\n'));
    }

    static rocprof_guard_status judge(const char* file, int line) {
        const Outcome outcome = checkpoint();
        if (outcome.status() == ROCPROF_GUARD_NOT_ACTIVE) return outcome.status();
        if (outcome.status() == ROCPROF_GUARD_INTERNAL_ERROR) ADD_FAILURE_AT(file, line) << outcome;
        for (const auto& finding : outcome.findings()) {
            if (std::string(finding->rule) != "no-gpu-work") ADD_FAILURE_AT(file, line) << failure(*finding);
        }
        return outcome.status();
    }
};

// The static of an inline function is one for the whole program.
inline bool listen_to_tests() {
    static const bool is_listening = (testing::UnitTest::GetInstance()->listeners().Append(new TestListener), true);
    return is_listening;
}

static const bool is_listening_to_tests = listen_to_tests();

}  // namespace detail
}  // namespace rocprof_guard

#endif
