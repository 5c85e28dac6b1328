// Makes HIP calls behind a slow kernel, and prints whether they waited for it: waits SCRIPT KERNELS...
//
// Each line of the script is a case: `name: calls | timed calls | calls`, with `;` between calls. A call is a function's
// name and the words that the ABI passes it. A word is a number, `variable`, `variable+offset`, `&variable`, or
// `[ words ]` for the address of a struct. A line with no timed calls only prepares for the others.
//
// A call that returns while the kernel still runs has not waited. One that returns later may only have been slow, so
// the case is run again for each number in KERNELS, behind that many kernels.
#include <dlfcn.h>
#include <hip/hip_runtime.h>

#include <array>
#include <deque>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <tuple>

#include "scenes.hpp"

constexpr size_t BYTES = 8 << 20;
constexpr int SLOW_MILLISECONDS = 10;

__device__ char device_variable[BYTES];
__managed__ char managed_variable[BYTES];

__global__ void slow(long ticks) {
    for (const long start = wall_clock64(); wall_clock64() - start < ticks;) {}
}

__global__ void nothing() {}

using Words = std::array<uint64_t, 32>;
static std::map<std::string, uint64_t> variables;
static std::deque<Words> structs;

static Words read_words(std::istream& text) {
    Words words{};
    size_t count = 0;
    for (std::string token; text >> token && token != "]";) {
        const size_t plus = token.find('+');
        uint64_t& word = words.at(count++);
        if (token == "[") word = uint64_t(&structs.emplace_back(read_words(text)));
        else if (token[0] == '&') word = uint64_t(&variables[token.substr(1)]);
        else if (std::isdigit(token[0])) word = std::stoull(token);
        else word = variables.at(token.substr(0, plus)) + (plus == token.npos ? 0 : std::stoull(token.substr(plus)));
    }
    return words;
}

// Passes 16 words. The ABI lets a function ignore those that it does not take.
template <size_t... I>
static hipError_t invoke(void* function, const Words& words, std::index_sequence<I...>) {
    return reinterpret_cast<hipError_t (*)(decltype(I)...)>(function)(words[I]...);
}

// Stops at the first call that fails.
static hipError_t run(const std::string& calls) {
    std::istringstream all(calls);
    for (std::string call, name; std::getline(all, call, ';');) {
        std::istringstream text(call);
        if (!(text >> name)) continue;
        void* function = dlsym(RTLD_DEFAULT, name.c_str());
        const hipError_t status =
            function ? invoke(function, read_words(text), std::make_index_sequence<16>()) : hipErrorNotFound;
        if (status != hipSuccess && status != hipErrorNotReady) return (void)hipGetLastError(), status;
    }
    return hipSuccess;
}

static void wait_for_all() {
    int count = 0;
    require(hipGetDeviceCount(&count));
    while (count--) require(hipSetDevice(count)), wait_for_gpu();
}

struct Case {
    std::string name, before, timed, after;
};

static std::string measure(const Case& each, int kernels, long ticks) {
    const auto done = hipEvent_t(variables["done"]);
    if (run(each.before) != hipSuccess) return "unprepared";
    if (each.timed.find("hip") == each.timed.npos) return "prepared";
    const auto stream = hipStream_t(variables["stream"]);
    while (kernels--) slow<<<1, 1, 0, stream>>>(ticks);
    require(hipEventRecord(done, stream));
    roctxRangePushA(each.name.c_str());
    const hipError_t status = run(each.timed);
    roctxRangePop();
    const bool has_waited = hipEventQuery(done) == hipSuccess;
    wait_for_all();
    (void)run(each.after);
    return status != hipSuccess ? "refused" : has_waited ? "waits" : "returns";
}

int main(int count, char** arguments) {
    int kilohertz = 0;
    require(hipSetDeviceFlags(hipDeviceScheduleBlockingSync));
    require(hipDeviceGetAttribute(&kilohertz, hipDeviceAttributeWallClockRate, 0));
    nothing<<<1, 1>>>();
    wait_for_all();
    variables = {
        {"pageable", uint64_t(aligned_alloc(4096, BYTES))},
        {"registered", uint64_t(aligned_alloc(4096, BYTES))},
        {"spare", uint64_t(aligned_alloc(4096, BYTES))},
        {"symbol", uint64_t(HIP_SYMBOL(device_variable))},
        {"managed_variable", uint64_t(managed_variable)},
        {"kernel", uint64_t(nothing)},
        {"callback", uint64_t(+[] {})},
    };
    std::ifstream script(arguments[1]);
    for (std::string line; std::getline(script, line);) {
        Case each;
        std::istringstream parts(line);
        std::getline(parts, each.name, ':');
        for (std::string* part : {&each.before, &each.timed, &each.after}) std::getline(parts, *part, '|');
        std::string result = "waits";
        for (int at = 2; at < count && result == "waits"; at++)
            result = measure(each, std::atoi(arguments[at]), long(SLOW_MILLISECONDS) * kilohertz);
        std::cout << each.name << ": " << result << std::endl;
    }
}
