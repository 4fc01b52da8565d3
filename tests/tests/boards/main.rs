//! Bare-metal nodes, through the commands that users type. Run by `cargo xtask test-boards`.

mod c_firmware;
mod chips;
mod emulated;
mod executors;
mod firmware;
mod mixed;
mod nrf5340;
mod pico;
mod projects;
mod released;
mod support;
