// The ways in which programs launch kernels.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

#include "scenes.hpp"

namespace {

void plain(int launches) {
    launch_add(device_memory(), launches);
    wait_for_gpu();
}

// Enough for add. Streams that nothing orders must not share it.
float* own_memory() { return device_memory(4096); }

void streams(int count) {
    std::vector<float*> data(count);
    std::vector<hipStream_t> pool(count);
    std::generate(data.begin(), data.end(), own_memory);
    std::generate(pool.begin(), pool.end(), new_stream);
    for (int launch = 0; launch < count * count; ++launch) launch_add(data[launch % count], 1, pool[launch % count]);
    wait_for_gpu();
}

// HIP has four hardware queues, so this many streams share them.
constexpr int CROWD = 16;

template <typename Work>
void on_threads(int count, Work work) {
    std::vector<std::thread> workers;
    while (count--) workers.emplace_back(work);
    for (std::thread& worker : workers) worker.join();
    wait_for_gpu();
}

void threads(int launches) {
    on_threads(4, [&] { launch_add(own_memory(), launches, new_stream()); });
}

void crowd(int launches) {
    on_threads(CROWD, [&] {
        float* data = own_memory();
        hipStream_t stream = new_stream();
        for (int i = 0; i < launches; ++i) {
            Range step("step");
            launch_add(data, 1, stream);
        }
    });
}

void per_thread_streams(int launches) {
    on_threads(4, [&] {
        launch_add(own_memory(), launches, hipStreamPerThread);
        require(hipStreamSynchronize(hipStreamPerThread));
    });
}

void devices(int launches) {
    int gpus = 0;
    require(hipGetDeviceCount(&gpus));
    for (int gpu = 0; gpu < gpus; ++gpu) {
        require(hipSetDevice(gpu));
        plain(launches);
    }
}

// Copies between GPUs with plain hipMemcpy, and not with hipMemcpyPeer.
void relay(int launches) {
    int gpus = 0;
    require(hipGetDeviceCount(&gpus));
    float* before = nullptr;
    for (int gpu = 0; gpu < gpus; ++gpu) {
        require(hipSetDevice(gpu));
        float* data = own_memory();
        if (before) require(hipMemcpy(data, before, 4096, hipMemcpyDeviceToDevice));
        launch_add(data, launches);
        wait_for_gpu();
        before = data;
    }
}

void launch_calls(int) {
    launch_in_each_way(device_memory());
    wait_for_gpu();
}

void cooperative(int launches) {
    float* data = device_memory();
    for (int i = 0; i < launches; ++i) launch_cooperative(data);
    wait_for_gpu();
}

void bad_launch(int) {
    launch_oversized(device_memory());
    plain(1);
}

// Each round uploads on one stream, and adds and downloads on another. Events order the two.
void pipeline(int rounds) {
    constexpr size_t BYTES = 1 << 20;
    float* data = device_memory(BYTES);
    void* host = nullptr;
    require(hipHostMalloc(&host, BYTES, hipHostMallocDefault));
    const hipStream_t uploads = new_stream(), compute = new_stream();
    hipEvent_t uploaded = nullptr, downloaded = nullptr;
    require(hipEventCreate(&uploaded));
    require(hipEventCreate(&downloaded));
    for (int round = 0; round < rounds; ++round) {
        require(hipMemcpyAsync(data, host, BYTES, hipMemcpyHostToDevice, uploads));
        require(hipEventRecord(uploaded, uploads));
        require(hipStreamWaitEvent(compute, uploaded, 0));
        launch_add(data, 1, compute);
        require(hipMemcpyAsync(host, data, BYTES, hipMemcpyDeviceToHost, compute));
        require(hipEventRecord(downloaded, compute));
        require(hipEventSynchronize(downloaded));
    }
    for (hipEvent_t event : {uploaded, downloaded}) require(hipEventDestroy(event));
    for (hipStream_t stream : {uploads, compute}) require(hipStreamDestroy(stream));
    require(hipHostFree(host));
    require(hipFree(data));
}

hipGraph_t capture(hipStream_t stream, int launches) {
    float* data = device_memory();
    hipGraph_t graph = nullptr;
    require(hipStreamBeginCapture(stream, hipStreamCaptureModeThreadLocal));
    launch_add(data, launches, stream);
    require(hipStreamEndCapture(stream, &graph));
    return graph;
}

hipGraphExec_t instantiate(hipGraph_t graph) {
    hipGraphExec_t executable = nullptr;
    require(hipGraphInstantiateWithFlags(&executable, graph, 0));
    return executable;
}

void replay(hipGraphExec_t executable, hipStream_t stream, int times) {
    for (int i = 0; i < times; ++i) require(hipGraphLaunch(executable, stream));
    wait_for_gpu();
}

void graph(int replays) {
    hipStream_t stream = new_stream();
    replay(instantiate(capture(stream, 3)), stream, replays);
}

void graph_crowd(int replays) {
    std::vector<std::pair<hipGraphExec_t, hipStream_t>> graphs;
    for (int i = 0; i < CROWD; ++i) {
        hipStream_t stream = new_stream();
        graphs.emplace_back(instantiate(capture(stream, 3)), stream);
    }
    std::atomic<int> next{0};
    on_threads(CROWD, [&] {
        const auto [executable, stream] = graphs[next++];
        replay(executable, stream, replays);
    });
}

void graph_update(int replays) {
    hipStream_t stream = new_stream();
    hipGraph_t original = capture(stream, 3);
    hipGraphExec_t executable = instantiate(original);
    replay(executable, stream, replays);

    hipGraphNode_t node = nullptr;
    hipGraphExecUpdateResult result;
    require(hipGraphExecUpdate(executable, capture(stream, 3), &node, &result));
    replay(executable, stream, replays);

    size_t nodes = 1;
    require(hipGraphGetNodes(original, &node, &nodes));
    require(hipGraphNodeSetEnabled(executable, node, 0));
    replay(executable, stream, replays);

    // The allocator is likely to give the next graph the same address.
    hipGraph_t smaller = capture(stream, 1);
    require(hipGraphExecDestroy(executable));
    replay(instantiate(smaller), stream, replays);
}

void timed(int launches) {
    constexpr int BATCH = 100;
    float* data = device_memory();
    const auto run = [&](int left) {
        for (; left > 0; left -= BATCH) {
            launch_add(data, std::min(left, BATCH));
            wait_for_gpu();
        }
    };
    run(BATCH);
    const auto began = std::chrono::steady_clock::now();
    run(launches);
    const std::chrono::nanoseconds elapsed = std::chrono::steady_clock::now() - began;
    std::printf("%.0f ns per launch\n", static_cast<double>(elapsed.count()) / launches);
}

}  // namespace

Scenes launch_scenes() {
    return {
        {"plain", "N launches of add, then a wait", plain},
        {"streams", "N streams of N launches", streams},
        {"threads", "4 threads of N launches, on streams of their own", threads},
        {"crowd", "16 threads of N steps of one launch, on streams that share queues", crowd},
        {"per-thread-streams", "4 threads of N launches, on hipStreamPerThread", per_thread_streams},
        {"devices", "N launches on each GPU", devices},
        {"relay", "N launches on each GPU, on data copied from the GPU before it", relay},
        {"pipeline", "N rounds of an upload, a launch and a download, on two streams with events", pipeline},
        {"launch-calls", "5 launches, each through another HIP call", launch_calls},
        {"cooperative", "N cooperative launches", cooperative},
        {"bad-launch", "a launch that HIP refuses, then a good one", bad_launch},
        {"graph", "3 kernels captured once and replayed N times", graph},
        {"graph-crowd", "16 threads that each replay a graph of 3 kernels N times", graph_crowd},
        {"graph-update", "N replays each of a graph, its update, it less a node, and a new one", graph_update},
        {"timed", "100 launches to warm up, then prints the mean time of N more", timed},
    };
}
