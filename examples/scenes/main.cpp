// scenes NAME [N] plays one scene. With no name, it lists them.
#include <cstdlib>
#include <string_view>

#include "scenes.hpp"

int main(int argc, char** argv) {
    Scenes all;
    for (const Scenes& group : {launch_scenes(), region_scenes(), call_scenes(), ending_scenes(), bound_scenes()}) {
        all.insert(all.end(), group.begin(), group.end());
    }
    const std::string_view wanted = argc > 1 ? argv[1] : "";
    for (const Scene& scene : all) {
        if (wanted != scene.name) continue;
        scene.play(argc > 2 ? std::atoi(argv[2]) : 3);
        return 0;
    }
    std::puts("usage: scenes NAME [N]    (N is 3 unless given)");
    for (const Scene& scene : all) std::printf("  %-18s %s\n", scene.name, scene.summary);
    return argc > 1 ? 2 : 0;
}
