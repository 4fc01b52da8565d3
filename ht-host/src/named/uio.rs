//! A doorbell behind a UIO device.
//!
//! Reading the device waits for an interrupt. Writing 1 enables the next or, under
//! `uio_pci_generic`, a write to the configuration space does. Peers are rung through registers in
//! one of its maps.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::{fd::AsFd, unix::net::UnixStream};
use std::sync::Arc;

use ht_core::LINE;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

use super::sysfs::{Attributes, PciConfig};
use super::{RegisterWrite, Uio};
use crate::error::{Context, Result};
use crate::os::{mapping::Mapping, thread::Worker};

pub(super) struct Interrupts {
    registers: Arc<Registers>,
    rings: Vec<Option<RegisterWrite>>,
    /// Shutting it down stops the thread. A pipe would raise `SIGPIPE` if that had ended already.
    stop: UnixStream,
    _thread: Worker,
}

/// Their mapping and where they start in it, if some register is named.
struct Registers(Option<(Mapping, usize)>);

impl Registers {
    fn map(uio: &Uio, device: &File, attributes: &Attributes) -> io::Result<Self> {
        let writes = uio.rings.iter().chain([&uio.acknowledge]).flatten();
        let Some(last) = writes.map(|write| write.offset).max() else {
            return Ok(Self(None));
        };
        let offset = attributes.map_offset(uio.map)?;
        if !offset.is_multiple_of(4) {
            return Err(io::Error::other("its registers are not aligned"));
        }
        let start = offset as usize % LINE;
        let bytes = (last as usize).saturating_add(start + 4);
        let page = u64::from(uio.map) * rustix::param::page_size() as u64;
        let mapping = Mapping::new(device, page, offset - start as u64, bytes)?;
        Ok(Self(Some((mapping, start))))
    }

    fn write(&self, write: Option<RegisterWrite>) {
        if let (Some((mapping, start)), Some(write)) = (&self.0, write) {
            mapping.write_register(start + write.offset as usize, write.value);
        }
    }
}

impl Interrupts {
    pub fn open(uio: &Uio, wake: impl Fn() + Send + 'static) -> Result<Self> {
        let open = || {
            let device = File::options().read(true).write(true).open(&uio.device)?;
            // Any other file would be written to.
            let attributes = Attributes::of(&uio.device, &device.metadata()?)?
                .ok_or_else(|| io::Error::other("it is no UIO device"))?;
            let registers = Registers::map(uio, &device, &attributes)?;
            io::Result::Ok((device, registers, attributes.pci_config()?))
        };
        let (device, registers, config) =
            open().context(format!("open the doorbell {}", uio.device.display()))?;
        Self::listen(uio, device, registers, config, wake)
    }

    fn listen(
        uio: &Uio,
        device: File,
        registers: Registers,
        config: Option<PciConfig>,
        wake: impl Fn() + Send + 'static,
    ) -> Result<Self> {
        let registers = Arc::new(registers);
        let (stopped, stop) = UnixStream::pair().context("make a pair of sockets")?;
        let (shared, acknowledge) = (Arc::clone(&registers), uio.acknowledge);
        let serve = move || loop {
            _ = match &config {
                Some(config) => config.enable_interrupt(),
                // Drivers that never disable the interrupt refuse this.
                None => (&device).write_all(&1_i32.to_ne_bytes()),
            };
            let sources = [device.as_fd(), stopped.as_fd()];
            let mut events = sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            let failed = retry_on_intr(|| poll(&mut events, None)).is_err();
            // If the device fails, the rank still polls the region.
            if failed
                || !events[1].revents().is_empty()
                || (&device).read_exact(&mut [0; 4]).is_err()
            {
                return;
            }
            shared.write(acknowledge);
            wake();
        };
        Ok(Self {
            registers,
            rings: uio.rings.clone(),
            stop,
            _thread: Worker::start("ht-uio", serve).context("start the doorbell's thread")?,
        })
    }

    pub fn ring(&self, peer: usize) {
        self.registers
            .write(self.rings.get(peer).copied().flatten());
    }
}

impl Drop for Interrupts {
    fn drop(&mut self) {
        // A forked child may hold the socket open, so closing it is not enough.
        self.stop.shutdown(Shutdown::Both).ok();
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::fd::OwnedFd;
    use std::os::unix::fs::FileExt;
    use std::path::PathBuf;
    use std::sync::mpsc::{Receiver, channel};
    use std::time::{Duration, Instant};

    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(60);
    /// Where the registers start in their page.
    const START: usize = 0x50;

    fn uio(device: PathBuf) -> Uio {
        let write = |offset, value| Some(RegisterWrite { offset, value });
        Uio {
            device,
            map: 0,
            acknowledge: write(4, 7),
            rings: vec![None, write(12, 9)],
        }
    }

    /// A socket stands in for the device's interrupt, and files for its registers and for sysfs.
    struct StandIn {
        directory: tempfile::TempDir,
        kernel: UnixStream,
        woken: Receiver<()>,
        interrupts: Interrupts,
    }

    impl StandIn {
        fn new(driver: &str) -> Self {
            let directory = tempfile::tempdir().unwrap();
            let attributes = Attributes::stand_in(directory.path(), driver, START as u64);
            let uio = uio(directory.path().join("registers"));
            fs::write(&uio.device, [0; START + 16]).unwrap();
            let file = File::options().read(true).write(true).open(&uio.device);
            let registers = Registers::map(&uio, &file.unwrap(), &attributes).unwrap();
            let (kernel, device) = UnixStream::pair().unwrap();
            kernel.set_read_timeout(Some(TIMEOUT)).unwrap();
            let ((wake, woken), config) = (channel(), attributes.pci_config().unwrap());
            let (device, wake) = (OwnedFd::from(device).into(), move || wake.send(()).unwrap());
            Self {
                interrupts: Interrupts::listen(&uio, device, registers, config, wake).unwrap(),
                directory,
                kernel,
                woken,
            }
        }

        fn interrupt(&mut self) {
            assert!(self.woken.try_recv().is_err());
            self.kernel.write_all(&1_i32.to_ne_bytes()).unwrap();
            self.woken.recv_timeout(TIMEOUT).unwrap();
        }
    }

    #[test]
    fn an_interrupt_is_acknowledged_and_wakes_and_a_ring_writes_its_register() {
        let mut device = StandIn::new("uio_pdrv_genirq");
        for _ in 0..2 {
            let mut enable = [0; 4];
            device.kernel.read_exact(&mut enable).unwrap();
            assert_eq!(i32::from_ne_bytes(enable), 1);
            device.interrupt();
        }
        device.interrupts.ring(0);
        device.interrupts.ring(1);
        drop(device.interrupts);
        let page = fs::read(device.directory.path().join("registers")).unwrap();
        assert_eq!(page[..START], [0; START]);
        assert_eq!(
            page[START..],
            [0, 0, 0, 0, 7, 0, 0, 0, 0, 0, 0, 0, 9, 0, 0, 0]
        );
    }

    #[test]
    fn a_pci_interrupt_is_enabled_again_in_the_command_register() {
        let mut device = StandIn::new("uio_pci_generic");
        let config = device.directory.path().join("device/config");
        for _ in 0..3 {
            let start = Instant::now();
            while fs::read(&config).unwrap() != b"\x7f\x7f\x7f\x7f\x7f\x7b\x7f\x7f" {
                assert!(start.elapsed() < TIMEOUT, "the interrupt stays disabled");
                std::thread::sleep(Duration::from_millis(1));
            }
            let driver = File::options().write(true).open(&config).unwrap();
            driver.write_all_at(&[0x7f], 5).unwrap();
            device.interrupt();
        }
    }

    #[test]
    #[allow(unsafe_code)]
    fn closing_a_doorbell_whose_device_has_failed_raises_no_signal() {
        let device = StandIn::new("uio_pdrv_genirq");
        drop(device.kernel);
        // The thread drops the channel as it ends.
        let ended = device.woken.recv_timeout(TIMEOUT);
        assert_eq!(ended, Err(std::sync::mpsc::RecvTimeoutError::Disconnected));
        // SAFETY: the pointers are to a whole set, and only this test's thread changes its mask.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigaddset(&mut set, libc::SIGPIPE);
            // Tests ignore the signal, but a blocked one is kept.
            libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
            drop(device.interrupts);
            libc::sigpending(&mut set);
            assert_eq!(libc::sigismember(&set, libc::SIGPIPE), 0);
        }
    }

    #[test]
    fn a_doorbell_that_is_no_uio_device_is_left_as_it_is() {
        let directory = tempfile::tempdir().unwrap();
        let uio = uio(directory.path().join("uio0"));
        fs::write(&uio.device, [5; 64]).unwrap();
        let message = Interrupts::open(&uio, || {}).err().unwrap().to_string();
        assert!(message.contains("it is no UIO device"), "{message}");
        assert_eq!(fs::read(&uio.device).unwrap(), [5; 64]);
    }
}
