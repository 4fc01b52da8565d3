//! A doorbell behind a UIO device.
//!
//! Reading the device waits for an interrupt, and writing 1 enables the next. Peers are rung
//! through registers in one of its maps.

use std::fs::{File, OpenOptions};
use std::io::{self, PipeWriter, Read, Write};
use std::sync::Arc;
use std::thread::JoinHandle;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

use super::mapping::Mapping;
use super::{Place, Poke, Uio};
use crate::error::{Context, Result};

pub(super) struct Interrupts {
    registers: Arc<Registers>,
    rings: Vec<Option<Poke>>,
    /// A byte in the pipe stops the thread.
    listener: Option<(PipeWriter, JoinHandle<()>)>,
}

/// Mapped only if some register is named.
struct Registers(Option<Mapping>);

impl Registers {
    fn write(&self, poke: Option<Poke>) {
        if let (Some(mapping), Some(poke)) = (&self.0, poke) {
            mapping.write_register(poke.offset as usize, poke.value);
        }
    }
}

impl Interrupts {
    pub fn open(uio: &Uio, wake: impl Fn() + Send + 'static) -> Result<Self> {
        let device = OpenOptions::new().read(true).write(true).open(&uio.device);
        let device = device.context(format!("open the doorbell {}", uio.device.display()))?;
        Self::listen(uio, device, wake)
    }

    fn listen(uio: &Uio, device: File, wake: impl Fn() + Send + 'static) -> Result<Self> {
        let last = uio
            .rings
            .iter()
            .chain([&uio.acknowledge])
            .flatten()
            .map(|poke| poke.offset)
            .max();
        let place = last.map(|last| Place {
            path: uio.device.clone(),
            map: uio.map,
            offset: 0,
            bytes: last as usize + 4,
        });
        let registers = Arc::new(Registers(place.map(|place| place.map()).transpose()?));

        let (stopped, stop) = io::pipe().context("make a pipe")?;
        let (shared, acknowledge) = (Arc::clone(&registers), uio.acknowledge);
        let serve = move || loop {
            // Drivers that never disable the interrupt refuse this.
            (&device).write_all(&1_i32.to_ne_bytes()).ok();
            let mut events = [
                PollFd::new(&device, PollFlags::IN),
                PollFd::new(&stopped, PollFlags::IN),
            ];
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
        let thread = std::thread::Builder::new()
            .name("ht-uio".into())
            .spawn(serve)
            .context("start the doorbell's thread")?;
        Ok(Self {
            registers,
            rings: uio.rings.clone(),
            listener: Some((stop, thread)),
        })
    }

    pub fn ring(&self, peer: usize) {
        self.registers
            .write(self.rings.get(peer).copied().flatten());
    }
}

impl Drop for Interrupts {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.listener.take() {
            // A forked child may hold the pipe open, so closing it is not enough.
            (&stop).write_all(&[0]).ok();
            thread.join().ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::OwnedFd;
    use std::os::unix::net::UnixStream;
    use std::time::Duration;

    use super::*;

    /// A socket stands in for the device's interrupt, and a file for its registers.
    #[test]
    fn an_interrupt_is_acknowledged_and_wakes_and_a_ring_writes_its_register() {
        let patience = Duration::from_secs(60);
        let registers = tempfile::NamedTempFile::new().unwrap();
        registers.as_file().set_len(16).unwrap();
        let uio = Uio {
            device: registers.path().into(),
            map: 0,
            acknowledge: Some(Poke {
                offset: 4,
                value: 7,
            }),
            rings: vec![
                None,
                Some(Poke {
                    offset: 12,
                    value: 9,
                }),
            ],
        };
        let (mut kernel, device) = UnixStream::pair().unwrap();
        kernel.set_read_timeout(Some(patience)).unwrap();
        let (wake, woken) = std::sync::mpsc::channel();
        let interrupts = Interrupts::listen(&uio, OwnedFd::from(device).into(), move || {
            wake.send(()).unwrap()
        })
        .unwrap();

        for count in 1..=2_i32 {
            let mut enable = [0; 4];
            kernel.read_exact(&mut enable).unwrap();
            assert_eq!(i32::from_ne_bytes(enable), 1);
            assert!(woken.try_recv().is_err());
            kernel.write_all(&count.to_ne_bytes()).unwrap();
            woken.recv_timeout(patience).unwrap();
        }
        interrupts.ring(0);
        interrupts.ring(1);
        drop(interrupts);
        assert_eq!(
            std::fs::read(registers.path()).unwrap(),
            [0, 0, 0, 0, 7, 0, 0, 0, 0, 0, 0, 0, 9, 0, 0, 0]
        );
    }
}
