//! Rank 0 for `c-firmware/transport.c`: it sends each frame back reversed, with the next kind.

use std::error::Error;
use std::time::Duration;

use ht_core::{Platform, Stored, Transport};

fn main() -> Result<(), Box<dyn Error>> {
    let host = ht_host::join()?;
    let (settings, tables) = (
        *host.settings(),
        Stored::new(ht_host::STORE, host.layout())?,
    );
    let mut transport = Transport::new(host, &settings, tables)?;
    transport.connect(Duration::from_secs(200))?;
    let mut buffer = [0; 1024];
    loop {
        let frame = transport.wait(None, |transport| transport.receive(&mut buffer))?;
        let Some(kind) = frame.head().kind().checked_add(1) else {
            transport.finalize();
            return Ok(());
        };
        let bytes = &mut buffer[..frame.length()];
        bytes.reverse();
        transport.wait(None, |transport| transport.send_immediate(1, kind, bytes))?;
    }
}
