//! One self-contained page for a job.
