//! The table of HIP functions, against HIP itself.

mod header;
