//! The PCI device through which QEMU shares a file with the guest.

use ht_board::Register;

const ECAM: usize = 0x3000_0000;
const SLOTS: usize = 32;
const IVSHMEM_ID: u32 = 0x1110_1af4;
const COMMAND: usize = 0x04;
const BAR2: usize = 0x18;
const MEMORY_SPACE: u32 = 1 << 1;
/// Where the device's memory is put: unused addresses in the machine's 32-bit PCI window.
pub const WINDOW: usize = 0x5000_0000;

/// The device, by its slot on the bus.
pub struct Device(usize);

/// The device, if QEMU has one.
pub fn find() -> Option<Device> {
    (0..SLOTS)
        .map(Device)
        .find(|device| device.config(0).read() == IVSHMEM_ID)
}

impl Device {
    fn config(&self, offset: usize) -> Register {
        // SAFETY: this is the bus's configuration space, and no device is made a bus master.
        unsafe { Register::at(ECAM + (self.0 << 15) + offset) }
    }

    /// Makes its memory appear at [`WINDOW`].
    pub fn map(&self) {
        self.config(BAR2).write(WINDOW as u32);
        self.config(BAR2 + 4).write(0);
        self.config(COMMAND).write(MEMORY_SPACE);
    }
}
