//! Turns rocprofv3's files into events.
