//! Rules, on the simulator.
