//! Runs rocprofiler-systems' JSON rule files against a rocpd database.
