/* Programs with a bug, whose lines the demo shows. */
#include "driver.h"

void use_after_free(scene_size_t size) {
    void *add = kernel("add"), *buffer;
    arguments_t arguments;
    launch_adds(size.count, NULL);
    MUST(hipMalloc(&buffer, 4096));
    MUST(hipFree(buffer));
    MUST(hipLaunchKernel(add, (dim3){4, 1, 1}, (dim3){256, 1, 1}, fill_arguments(&arguments, add, buffer), 0, NULL));
    wait_for_gpu();
}
