//! All that knows rocprofiler-sdk.
