//! Reads a rules file and the environment into [`Rules`](crate::config::Rules), and validates them once.

mod environment;
mod load;
mod read_contract;
mod read_settings;
mod spelling;
