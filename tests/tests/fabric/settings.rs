//! Each setting has an effect that can be seen.

use std::cell::Cell;

use ht_core::internal::{Buffer, Envelope, Full, Id, Matcher, Messenger};
use ht_host::{Host, STORE};

use crate::transport::{hosts, transports};

#[test]
fn the_free_list_starts_grows_and_stops_as_set() {
    let [mut transport] = transports("free_list_num=2 free_list_inc=3 free_list_max=12");
    let mut sizes = vec![transport.fragments_grown()];
    let fragments: Vec<_> = std::iter::from_fn(|| {
        let fragment = transport.allocate(0, 100).ok()?;
        sizes.push(transport.fragments_grown());
        Some(fragment)
    })
    .collect();
    assert_eq!(sizes, [2, 2, 2, 5, 5, 5, 8]);
    fragments
        .into_iter()
        .for_each(|fragment| transport.free(fragment));
    assert!(transport.allocate(0, 100).is_ok() && transport.fragments_grown() == 8);
}

/// Has one receive, and holds nothing.
pub struct Posted(pub Option<Id>);

impl Matcher for Posted {
    fn find_receive(&mut self, _: usize, _: &Envelope) -> Option<Id> {
        self.0
    }

    fn keep_unexpected(&mut self, _: Id, _: usize, _: &Envelope) -> Result<(), Full> {
        unreachable!("the receive is posted first")
    }

    fn forget(&mut self, _: Id) {
        self.0 = None;
    }
}

pub struct Owned(pub Vec<Cell<u8>>);

// SAFETY: it owns the bytes, which stay in place on the heap.
unsafe impl Buffer for Owned {
    fn length(&self) -> usize {
        self.0.len()
    }

    fn contiguous(&self) -> Option<*mut u8> {
        Some(self.0.as_ptr().cast_mut().cast())
    }

    unsafe fn pack(&self, _: usize, _: *mut u8, _: usize) {
        unreachable!("it is contiguous")
    }

    unsafe fn unpack(&self, _: usize, _: *const u8, _: usize) {
        unreachable!("it is contiguous")
    }
}

/// Sends `length` bytes. Gives whether the send ended before the receiver looked, and the frames
/// that the sender needed.
fn watch(settings: &str, length: usize) -> (bool, usize) {
    let connect = |host: Host| {
        let settings = *host.settings();
        let mut messenger = Messenger::new(host, &settings, STORE, Posted(None));
        messenger.start(&settings).unwrap();
        messenger.connect().unwrap();
        messenger
    };
    let mut both: Vec<Messenger<_, _, Owned>> =
        hosts(2, settings).into_iter().map(connect).collect();
    let [sender, receiver] = &mut both[..] else {
        unreachable!()
    };
    let receive = receiver
        .receive(Some(0), Owned(vec![Cell::new(0); length]))
        .unwrap();
    receiver.matcher().0 = Some(receive);
    let send = sender
        .send(
            1,
            Envelope::default(),
            Owned(vec![Cell::new(7); length]),
            ht_core::internal::Mode::Standard,
        )
        .unwrap();
    let eager = sender.is_done(send);
    while !(sender.is_done(send) && receiver.is_done(receive)) {
        assert!(receiver.poll() | sender.poll());
    }
    assert!(
        receiver
            .buffer(receive)
            .unwrap()
            .0
            .iter()
            .all(|byte| byte.get() == 7)
    );
    let dump = sender.transport().endpoint(1).unwrap().to_string();
    (
        eager,
        dump.split_whitespace().nth(3).unwrap().parse().unwrap(),
    )
}

#[test]
fn the_sizes_choose_the_protocol() {
    const FRAGMENTS: &str = "max_send_size=256 min_rdma_pipeline_size=1M rndv_eager_limit=0";
    assert_eq!(
        watch(&format!("{FRAGMENTS} eager_limit=1024"), 1024),
        (true, 4)
    );
    assert_eq!(
        watch(&format!("{FRAGMENTS} eager_limit=1023"), 1024),
        (false, 5)
    );
    assert_eq!(
        watch(&format!("{FRAGMENTS} eager_budget=1000"), 1024),
        (false, 5)
    );
    assert_eq!(
        watch(
            &format!("{FRAGMENTS} eager_limit=1024 max_send_size=512"),
            1024
        ),
        (true, 2)
    );
    assert_eq!(
        watch(
            &format!("{FRAGMENTS} eager_limit=0 rndv_eager_limit=256"),
            1024
        ),
        (false, 4)
    );
    let single_copy = format!("{FRAGMENTS} eager_limit=0 min_rdma_pipeline_size=1024");
    assert_eq!(watch(&single_copy, 1024), (false, 1));
    assert_eq!(
        watch(
            &format!("{single_copy} rdma_pipeline_send_length=512"),
            1024
        ),
        (false, 3)
    );
}
