//! Checks an AMD GPU program from inside.
