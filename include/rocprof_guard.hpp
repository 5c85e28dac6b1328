// The API of rocprof_guard.h for C++11 and later, with objects that clean up. It throws nothing of its own.
#ifndef ROCPROF_GUARD_HPP
#define ROCPROF_GUARD_HPP

#include <chrono>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "rocprof_guard.h"

#if __cplusplus >= 201703L
#define ROCPROF_GUARD_NODISCARD [[nodiscard]]
#else
#define ROCPROF_GUARD_NODISCARD
#endif

namespace rocprof_guard {

using Finding = rocprof_guard_finding;
using Totals = rocprof_guard_totals;

namespace detail {

inline std::chrono::milliseconds default_wait() { return std::chrono::milliseconds(ROCPROF_GUARD_DEFAULT_WAIT_MS); }

inline uint32_t to_ms(std::chrono::milliseconds wait) {
    const uint32_t longest = std::numeric_limits<uint32_t>::max();
    return wait.count() < 0 ? 0 : wait.count() > longest ? longest : static_cast<uint32_t>(wait.count());
}

// Set by rocprof_guard_gtest.hpp between tests, when no scope is being made.
inline std::string& running_test() {
    static std::string name;
    return name;
}

inline const char* scope_name(const char* function) {
    return running_test().empty() ? function : running_test().c_str();
}

}  // namespace detail

// What a call came to. It is true only for ROCPROF_GUARD_OK, and prints as the reason otherwise.
class Result {
public:
    explicit Result(rocprof_guard_status status)
        : status_(status), text_(status == ROCPROF_GUARD_OK ? "" : rocprof_guard_last_error()) {}

    explicit operator bool() const { return status_ == ROCPROF_GUARD_OK; }
    rocprof_guard_status status() const { return status_; }
    const std::string& text() const { return text_; }

protected:
    Result(rocprof_guard_status status, const char* text) : status_(status), text_(text) {}

private:
    rocprof_guard_status status_;
    std::string text_;
};

inline std::ostream& operator<<(std::ostream& out, const Result& result) { return out << result.text(); }

// A verdict and its findings. It is true only for a pass. Copies share the findings.
class Outcome : public Result {
public:
    // Takes `outcome` over.
    Outcome(rocprof_guard_status status, rocprof_guard_outcome* outcome)
        : Result(status, outcome ? rocprof_guard_outcome_text(outcome) : rocprof_guard_last_error()),
          outcome_(outcome, rocprof_guard_outcome_free) {}

    std::string json() const { return rocprof_guard_outcome_json(outcome_.get()); }

    // Each keeps its own text alive.
    std::vector<std::shared_ptr<const Finding>> findings() const {
        std::vector<std::shared_ptr<const Finding>> all;
        while (const Finding* next = rocprof_guard_outcome_finding(outcome_.get(), all.size())) {
            all.emplace_back(outcome_, next);
        }
        return all;
    }

private:
    std::shared_ptr<rocprof_guard_outcome> outcome_;
};

ROCPROF_GUARD_NODISCARD inline Result active() { return Result(rocprof_guard_active()); }

ROCPROF_GUARD_NODISCARD inline Result start() { return Result(rocprof_guard_start()); }

// Messages give lines within `text`, after `origin`.
ROCPROF_GUARD_NODISCARD inline Result load_rules(const std::string& text, const char* origin = nullptr) {
    return Result(rocprof_guard_load_rules(text.c_str(), origin));
}

// The verdict on all threads' work since the last checkpoint.
ROCPROF_GUARD_NODISCARD inline Outcome checkpoint(std::chrono::milliseconds wait = detail::default_wait()) {
    rocprof_guard_outcome* outcome = nullptr;
    const rocprof_guard_status status = rocprof_guard_checkpoint_within(detail::to_ms(wait), &outcome);
    return Outcome(status, outcome);
}

// All 0 when the guard is not active.
inline Totals totals() {
    Totals totals{};
    rocprof_guard_read_totals(&totals, sizeof totals);
    return totals;
}

// A region that lasts as long as the object.
class Region {
public:
    ROCPROF_GUARD_NODISCARD explicit Region(const char* name) {
        const rocprof_guard_status status = rocprof_guard_region_open(name);
        is_open_ = status == ROCPROF_GUARD_OK || status == ROCPROF_GUARD_NOT_ACTIVE;
    }
    ROCPROF_GUARD_NODISCARD explicit Region(const std::string& name) : Region(name.c_str()) {}
    Region(const Region&) = delete;
    Region& operator=(const Region&) = delete;

    ~Region() {
        if (is_open_) rocprof_guard_region_close();
    }

private:
    bool is_open_;
};

// Holds this thread to a contract, such as "max_launches = 10", until finish() or the end of the object.
//
// A verdict that finish() never took is left to the process, so a broken contract cannot go unnoticed.
class Scope {
public:
    // With no name, messages give the running GoogleTest, or else the function that holds the scope.
    ROCPROF_GUARD_NODISCARD explicit Scope(const std::string& contract,
                                           const char* name = detail::scope_name(__builtin_FUNCTION())) {
        rocprof_guard_scope_open(contract.c_str(), name, &scope_);
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

    ~Scope() {
        if (scope_) rocprof_guard_scope_release(scope_);
    }

    // Ends the scope. A second call gives ROCPROF_GUARD_INVALID.
    ROCPROF_GUARD_NODISCARD Outcome finish(std::chrono::milliseconds wait = detail::default_wait()) {
        rocprof_guard_outcome* outcome = nullptr;
        const rocprof_guard_status status = rocprof_guard_scope_close(scope_, detail::to_ms(wait), &outcome);
        scope_ = nullptr;
        return Outcome(status, outcome);
    }

private:
    rocprof_guard_scope* scope_ = nullptr;
};

// Calls a function for each new finding, on a thread of the guard's, for as long as the object lasts. An exception
// that leaves the function ends the process, as on any thread.
class Listener {
public:
    ROCPROF_GUARD_NODISCARD explicit Listener(std::function<void(const Finding&)> callback)
        : callback_(std::move(callback)) {
        if (callback_) rocprof_guard_listener_add(call, this, &listener_);
    }
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;

    ~Listener() { rocprof_guard_listener_remove(listener_); }

private:
    static void call(const Finding* finding, void* self) noexcept { static_cast<Listener*>(self)->callback_(*finding); }

    std::function<void(const Finding&)> callback_;
    rocprof_guard_listener* listener_ = nullptr;
};

}  // namespace rocprof_guard

#undef ROCPROF_GUARD_NODISCARD

#endif
