//! Tests that need several processes or an emulator.
