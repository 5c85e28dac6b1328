//! Tests of real_sdk.
