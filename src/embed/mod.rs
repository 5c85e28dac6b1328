//! The C and Rust APIs for embedding.
