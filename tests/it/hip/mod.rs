//! The table of HIP functions, against HIP itself.

mod header;
mod image;
mod metadata;
mod wait_cases;
mod waits;
