//! The guard inside a process.
