//! What a board supplies.

/// The cores of one chip, their doorbells and their clock.
pub trait Chip: Send + Sync + 'static {
    /// How many cores it has.
    const CORES: usize;

    /// The number of the calling core, from 0.
    fn core() -> usize;

    /// Ends `core`'s current sleep, or else its next. All earlier stores are visible by then.
    fn ring(core: usize);

    /// Sleeps until the doorbell rings or `micros` have passed. It may return sooner.
    fn sleep(micros: u32);

    /// Microseconds since some moment, which is the same for all cores.
    fn micros() -> u64;

    /// Ends the program on this chip.
    fn exit(code: u8) -> !;
}
