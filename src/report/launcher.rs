//! The place in a parallel job that a launcher gave this process.

use std::env;
use std::time::{SystemTime, UNIX_EPOCH};

use super::Process;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rank {
    pub number: u32,
    /// Cray PALS does not always give it.
    pub world_size: Option<u32>,
    /// The same in all ranks that were started together, if the launcher or the scheduler names its jobs.
    pub launch: Option<String>,
}

struct Launcher {
    rank: &'static str,
    size: &'static str,
    /// A variable that must be set too.
    sign: Option<&'static str>,
    /// Tells one launch from the next within a scheduler's job.
    id: Option<&'static str>,
}

const fn launcher(rank: &'static str, size: &'static str, id: Option<&'static str>) -> Launcher {
    Launcher { rank, size, sign: None, id }
}

/// Launchers nest, as torchrun does under srun, so the innermost kind comes first. RANK with LOCAL_RANK names one
/// process. Without it, RANK may name a Kubernetes pod that holds several MPI ranks. SLURM_NTASKS is not used: it
/// is also set for a batch script, which is no rank.
const LAUNCHERS: [Launcher; 8] = [
    Launcher { sign: Some("LOCAL_RANK"), ..launcher("RANK", "WORLD_SIZE", Some("TORCHELASTIC_RUN_ID")) },
    launcher("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", Some("PMIX_NAMESPACE")),
    launcher("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", None),
    launcher("PMI_RANK", "PMI_SIZE", Some("SLURM_STEP_ID")),
    launcher("RANK", "WORLD_SIZE", None),
    launcher("FLUX_TASK_RANK", "FLUX_JOB_SIZE", None),
    launcher(PALS_RANK, "PMI_SIZE", None),
    launcher("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", Some("SLURM_STEP_ID")),
];

const PALS_RANK: &str = "PALS_RANKID";
const SCHEDULER_JOBS: [&str; 5] = ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID", "PALS_APID"];

impl Rank {
    pub fn current() -> Option<Self> {
        Self::from_variables(|name| env::var(name).ok())
    }

    fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let number = |name| variable(name)?.trim().parse::<u32>().ok();
        let read = |launcher: &Launcher| {
            let (rank, world_size) = (number(launcher.rank)?, number(launcher.size));
            let is_valid = world_size.map_or(launcher.rank == PALS_RANK, |size| rank < size)
                && launcher.sign.is_none_or(|name| variable(name).is_some());
            let ids = SCHEDULER_JOBS.into_iter().chain(launcher.id).filter_map(&variable);
            // torchrun's default is no id.
            let ids: Vec<_> = ids.filter(|id| id != "none").collect();
            let launch = (!ids.is_empty()).then(|| ids.join("."));
            is_valid.then_some(Self { number: rank, world_size, launch })
        };
        // A launcher that started one process says less than the one around it.
        LAUNCHERS.iter().filter_map(read).min_by_key(|rank| rank.world_size == Some(1))
    }
}

impl Process {
    /// This process, as of now.
    pub fn current() -> Self {
        let path = env::current_exe().unwrap_or_default();
        let rank = Rank::current();
        Self {
            host: nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned(),
            pid: std::process::id(),
            started_ns: SystemTime::now().duration_since(UNIX_EPOCH).ok().map(|time| time.as_nanos() as u64),
            program: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            rank: rank.as_ref().map(|rank| rank.number),
            world_size: rank.as_ref().and_then(|rank| rank.world_size),
            launch: rank.and_then(|rank| rank.launch),
            ..Self::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_launcher_that_numbers_single_processes_gives_the_rank() {
        const MPI: &str = "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8";
        const SRUN: &str = "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2 SLURM_JOB_ID=7 SLURM_STEP_ID=3";
        for (variables, expected) in [
            (format!("RANK=1 WORLD_SIZE=2 {MPI}"), (5, Some(8), None)),
            (format!("RANK=1 WORLD_SIZE=2 LOCAL_RANK=1 {MPI}"), (1, Some(2), None)),
            (format!("RANK=3 WORLD_SIZE=4 {SRUN}"), (3, Some(4), Some("7"))),
            (format!("RANK=0 WORLD_SIZE=1 LOCAL_RANK=0 {SRUN}"), (0, Some(2), Some("7.3"))),
            (format!("FLUX_TASK_RANK=2 FLUX_JOB_SIZE=6 FLUX_JOB_ID=f1 {SRUN}"), (2, Some(6), Some("7.f1"))),
            ("PALS_RANKID=9 PALS_APID=a".to_owned(), (9, None, Some("a"))),
            ("PALS_RANKID=9 PMI_SIZE=16".to_owned(), (9, Some(16), None)),
        ] {
            let value = |name: &str| {
                variables.split(' ').find_map(|it| Some(it.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
            };
            let rank = Rank::from_variables(value).unwrap();
            assert_eq!((rank.number, rank.world_size, rank.launch.as_deref()), expected, "{variables}");
        }
    }
}
