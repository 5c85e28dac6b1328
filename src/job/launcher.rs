//! The place in a parallel job that a launcher gave this process.

use std::env;

/// The variables for rank and world size. Launchers nest, as torchrun does under srun, so the innermost kind
/// comes first. SLURM_NTASKS is not used: it is also set for a batch script, which is no rank.
const LAUNCHERS: [(&str, &str); 5] = [
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
];

pub fn rank_and_world_size() -> Option<(u32, u32)> {
    let number = |name| env::var(name).ok()?.trim().parse::<u32>().ok();
    LAUNCHERS
        .iter()
        .find_map(|&(rank, size)| number(rank).zip(number(size)).filter(|(rank, size)| rank < size))
}
