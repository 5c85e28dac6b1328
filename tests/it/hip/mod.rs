//! The table of HIP functions, against HIP itself.

mod header;
mod wait_cases;
mod waits;
