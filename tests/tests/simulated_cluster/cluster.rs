//! Machines whose ranks are all in this process, with a network that the test steers.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use ht_core::internal::Bulk;
use ht_host::internal::Memory;
use ht_host::internal::network::{Directory, Event, Network, Readiness, Wire};
use ht_host::{Host, Options, STORE};
use ht_mpi::Mpi;

pub const KEY: u64 = 0x1234_5678_9abc_def0;

#[derive(Default)]
pub struct Switch {
    /// Whether packets wait in `held` until the test lets them go.
    pub holds: bool,
    pub held: Vec<(usize, Vec<u8>)>,
    /// The bytes of all packets and bulk transfers.
    pub bytes: usize,
    pub arrived: HashMap<usize, VecDeque<Vec<u8>>>,
    /// By the receiver and its id: the address, the length, and the sender.
    receives: HashMap<(usize, u32), (usize, usize, usize)>,
    ended: HashMap<usize, Vec<(usize, u32)>>,
}

impl Switch {
    /// Lets the packets that it holds go. False if there were none.
    pub fn release(&mut self) -> bool {
        let any = !self.held.is_empty();
        for (rank, packet) in self.held.drain(..) {
            self.arrived.entry(rank).or_default().push_back(packet);
        }
        any
    }
}

/// It gives packets out of order, and is now and then full.
struct Port {
    rank: usize,
    switch: Arc<Mutex<Switch>>,
    packet_size: usize,
    reached: std::collections::BTreeSet<usize>,
    random: fastrand::Rng,
}

// SAFETY: a transfer is copied in one step, before either end is reported.
unsafe impl Wire for Port {
    fn connect(&mut self, _: usize, _: &[u8], _: u64) {}

    fn send(&mut self, peer: usize, fill: &mut dyn FnMut(&mut [u8]) -> usize) -> bool {
        let switch = &mut *self.switch.lock().unwrap();
        if !switch.holds && self.random.u8(..16) == 0 {
            return false;
        }
        let mut packet = vec![0; self.packet_size];
        let length = fill(&mut packet);
        // As a connection does that is replaced while it is made.
        if !switch.holds && self.reached.insert(peer) && self.random.bool() {
            return true;
        }
        switch.bytes += length;
        switch.held.push((peer, packet[..length].into()));
        _ = switch.holds || switch.release();
        true
    }

    unsafe fn start_bulk(&mut self, bulk: Bulk) {
        let switch = &mut *self.switch.lock().unwrap();
        if !bulk.sends {
            let room = (bulk.start.expose_provenance(), bulk.length, bulk.peer);
            assert!(
                switch
                    .receives
                    .insert((self.rank, bulk.receive), room)
                    .is_none()
            );
            return;
        }
        let (address, length, sender) = switch.receives.remove(&(bulk.peer, bulk.receive)).unwrap();
        assert_eq!((length, sender), (bulk.length, self.rank));
        // SAFETY: both sides have lent that many bytes.
        unsafe {
            bulk.start
                .copy_to(std::ptr::with_exposed_provenance_mut(address), length)
        };
        switch.bytes += length;
        (switch.ended.entry(self.rank).or_default()).push((bulk.peer, bulk.own));
        (switch.ended.entry(bulk.peer).or_default()).push((self.rank, bulk.receive));
    }

    fn poll(&mut self, each: &mut dyn FnMut(Event<'_>)) {
        let mut switch = self.switch.lock().unwrap();
        let (packets, ended) = (
            switch.arrived.remove(&self.rank),
            switch.ended.remove(&self.rank),
        );
        drop(switch);
        let mut packets = Vec::from(packets.unwrap_or_default());
        self.random.shuffle(&mut packets);
        packets
            .iter()
            .for_each(|packet| each(Event::Packet(packet)));
        (ended.into_iter().flatten()).for_each(|(peer, own)| each(Event::Bulk(peer, Some(own))));
    }

    fn forget(&mut self, _: usize) {}

    fn readiness(&mut self) -> Readiness {
        Readiness::Soon
    }
}

pub struct Cluster {
    pub switch: Arc<Mutex<Switch>>,
    pub regions: Vec<Arc<Memory>>,
    pub networks: Vec<Arc<Network>>,
    machine_of: Vec<u16>,
}

impl Cluster {
    /// Machines are numbered in the order of their first ranks.
    pub fn new(machine_of: &[u16], packet_size: usize) -> Self {
        let (ranks, switch) = (machine_of.len(), Arc::<Mutex<Switch>>::default());
        let machines = usize::from(*machine_of.iter().max().unwrap()) + 1;
        let directory = Directory {
            key: KEY,
            machine_of: machine_of.into(),
            host_names: (0..machines).map(|it| it.to_string()).collect(),
            addresses: vec![0; 16 * ranks],
            ..Directory::default()
        };
        let region = |machine| {
            let memory = Memory::create(ranks, &options().settings(ranks).unwrap()).unwrap();
            let head = machine_of.iter().position(|&it| usize::from(it) == machine);
            Network::prepare_region(&memory, &directory, head.unwrap(), ranks);
            Arc::new(memory)
        };
        let regions: Vec<_> = (0..machines).map(region).collect();
        let network = |rank: usize| {
            let port = Port {
                rank,
                switch: Arc::clone(&switch),
                packet_size,
                reached: Default::default(),
                random: fastrand::Rng::with_seed(rank as u64),
            };
            let home = (&regions[usize::from(machine_of[rank])], rank);
            Arc::new(Network::new(home, directory.clone(), Box::new(port), None))
        };
        Self {
            networks: (0..ranks).map(network).collect(),
            machine_of: machine_of.into(),
            switch,
            regions,
        }
    }

    pub fn join(&self, rank: usize) -> Mpi {
        let region = Arc::clone(&self.regions[usize::from(self.machine_of[rank])]);
        let host = Host::attach(region, rank, &options(), true, None).unwrap();
        let (settings, network) = (*host.settings(), Arc::clone(&self.networks[rank]));
        // SAFETY: only ranks and their links write the region.
        unsafe { Mpi::new(host.with_network(network), &settings, STORE) }.unwrap()
    }

    /// Runs `body` on a thread for each rank.
    pub fn run(&self, body: impl Fn(&Mpi) -> ht_mpi::Result<()> + Sync) {
        self.networks.iter().for_each(|it| it.start().unwrap());
        std::thread::scope(|scope| {
            for rank in 0..self.networks.len() {
                let body = &body;
                scope.spawn(move || {
                    let mpi = self.join(rank);
                    mpi.set_timeout(Some(std::time::Duration::from_secs(60)));
                    body(&mpi).and_then(|()| mpi.finalize()).unwrap();
                });
            }
        });
    }
}

fn options() -> Options {
    let mut options = Options::default();
    options.set("window_size", "8M").unwrap();
    options
}
