//! The driver, the GPUs, the permission to use them, and their power level.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;

use super::Diagnosis;
use crate::rocm::starting_with;

const NODES: &str = "sys/devices/virtual/kfd/kfd/topology/nodes";

struct Gpu {
    /// Such as 110501 for gfx1151.
    version: u32,
    render_minor: u32,
}

impl Gpu {
    fn read(node: &Path) -> Option<Self> {
        let text = fs::read_to_string(node.join("properties")).ok()?;
        let properties: HashMap<&str, &str> = text.lines().filter_map(|line| line.split_once(' ')).collect();
        let number = |key| properties.get(key)?.trim().parse::<u32>().ok();
        // A CPU's node has version 0.
        let version = number("gfx_target_version").filter(|&version| version > 0)?;
        Some(Self { version, render_minor: number("drm_render_minor")? })
    }

    fn arch(&self) -> String {
        format!("gfx{}{:x}{:x}", self.version / 10_000, self.version / 100 % 100, self.version % 100)
    }
}

/// `root` is `/`, except in tests.
pub fn check(root: &Path) -> Vec<Diagnosis> {
    let nodes = starting_with(&root.join(NODES), "");
    if nodes.is_empty() {
        let help = "on a machine with an AMD GPU, install the amdgpu driver and run `sudo modprobe amdgpu`";
        return vec![Diagnosis::problem("driver", "the amdgpu driver is not loaded", help)];
    }
    let gpus: Vec<Gpu> = nodes.iter().filter_map(|node| Gpu::read(node)).collect();
    let archs: Vec<String> = gpus.iter().map(Gpu::arch).collect();
    let driver = match gpus.is_empty() {
        true => Diagnosis::problem(
            "driver",
            "amdgpu is loaded, but shows no GPU",
            "see `sudo dmesg | grep amdgpu`",
        ),
        false => Diagnosis::ok("driver", format!("amdgpu, with {}", archs.join(", "))),
    };
    let power_levels = gpus.iter().enumerate().filter_map(|(index, gpu)| power_level(root, index, gpu));
    [driver, permissions(root, &gpus)].into_iter().chain(power_levels).collect()
}

fn permissions(root: &Path, gpus: &[Gpu]) -> Diagnosis {
    let open = |device: &str| {
        let error = File::options().read(true).write(true).open(root.join(device)).err()?;
        let help = match error.kind() {
            ErrorKind::NotFound => "start the container with --device=/dev/kfd --device=/dev/dri",
            _ => {
                "run `sudo usermod -aG render,video $USER` and log in again; in a container, use --group-add"
            }
        };
        Some((format!("cannot open /{device}: {error}"), help))
    };
    if let Some((found, help)) = open("dev/kfd") {
        return Diagnosis::problem("permissions", found, help);
    }
    let closed: Vec<_> =
        gpus.iter().filter_map(|it| open(&format!("dev/dri/renderD{}", it.render_minor))).collect();
    match closed.first() {
        None => Diagnosis::ok("permissions", "/dev/kfd and each GPU's render device can be opened"),
        Some((found, help)) if closed.len() == gpus.len() => Diagnosis::problem("permissions", found, *help),
        // A container or a scheduler often hands out only some of a machine's GPUs.
        Some((found, help)) => Diagnosis::warning("permissions", found, *help),
    }
}

/// RDNA 3 and 4 read many counters as zero unless the clocks are held steady.
fn power_level(root: &Path, index: usize, gpu: &Gpu) -> Option<Diagnosis> {
    if !matches!(gpu.version / 10_000, 11 | 12) {
        return None;
    }
    let file = format!("sys/class/drm/renderD{}/device/power_dpm_force_performance_level", gpu.render_minor);
    let level = fs::read_to_string(root.join(file)).unwrap_or_else(|_| "an unknown level".to_owned());
    let found = format!("GPU {index} ({}) is at {}", gpu.arch(), level.trim());
    Some(match level.trim() {
        // The driver's name for amd-smi's stable_std.
        "profile_standard" => Diagnosis::ok("power level", found),
        _ => Diagnosis::warning(
            "power level",
            format!("{found}, where counters can read zero"),
            format!("before collecting counters, run `sudo amd-smi set -g {index} -l stable_std`"),
        ),
    })
}

#[cfg(test)]
mod tests {
    use super::super::Health::{self, Ok, Problem, Warning};
    use super::*;

    fn put(root: &Path, file: &str, content: &str) {
        let path = root.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn healths(root: &Path) -> Vec<Health> {
        check(root).iter().map(|check| check.health).collect()
    }

    #[test]
    fn each_step_of_setting_a_machine_up_clears_one_complaint() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path();
        assert_eq!(healths(root), [Problem]);
        for (node, version) in [(0, 0), (1, 90010), (2, 110501)] {
            let properties = format!("gfx_target_version {version}\ndrm_render_minor {}\n", 127 + node);
            put(root, &format!("{NODES}/{node}/properties"), &properties);
        }
        assert_eq!(check(root)[0].found, "amdgpu, with gfx90a, gfx1151");
        assert_eq!(healths(root), [Ok, Problem, Warning]);
        put(root, "dev/kfd", "");
        assert_eq!(healths(root), [Ok, Problem, Warning]);
        put(root, "dev/dri/renderD128", "");
        assert_eq!(healths(root), [Ok, Warning, Warning]);
        put(root, "dev/dri/renderD129", "");
        let level = "sys/class/drm/renderD129/device/power_dpm_force_performance_level";
        put(root, level, "auto\n");
        assert_eq!(healths(root), [Ok, Ok, Warning]);
        assert!(check(root)[2].help.as_ref().unwrap().contains("-g 1 -l stable_std"));
        put(root, level, "profile_standard\n");
        assert_eq!(healths(root), [Ok, Ok, Ok]);
    }
}
