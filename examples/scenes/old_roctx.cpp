// One step in a range from libroctx64, the older ROCTx, which the SDK cannot see.
#include "scenes.hpp"

int main() {
    float* data = device_memory();
    Range step("step");
    launch_add(data);
    wait_for_gpu();
}
