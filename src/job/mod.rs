//! One verdict for many processes.
