//! Writes events in the formats of rocprofv3, Perfetto and timemory.
