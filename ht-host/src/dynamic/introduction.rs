//! What one rank has of the other side of a connection, before any rank may send.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::offer::{Greeting, invalid};
use crate::error::{Error, Result};
use crate::guests::{Bridge, GuestJob, Guests, JobCard, Link, Links, Member, Tie};
use crate::network::{Network, Reach, Visit};
use crate::platform::Host;

/// The other side's ranks, and the links to them that are ready.
pub struct Introduction<'g> {
    guests: &'g Guests,
    /// The places of the other side's ranks, in their order.
    pub places: Vec<usize>,
    /// The other jobs that they are of.
    pub ties: Vec<Arc<Tie>>,
    way: Way,
    /// The places that this has put in the book's `linking`.
    linking: Vec<usize>,
}

enum Way {
    /// With this rank's number on its side.
    Bridges(Arc<[Bridge; 2]>, usize),
    Network(Vec<Visit>),
}

/// What a rank needs to reach other jobs through the network.
pub struct Outreach {
    guests: Arc<Guests>,
    network: Arc<Network>,
    settings: ht_core::Settings,
}

/// What a rank says of itself to those that will reach it through the network. It is untrusted.
#[derive(Debug, Serialize, Deserialize)]
pub struct Contact {
    card: JobCard,
    job_size: u16,
    ring_slots: u32,
    rank: u16,
    reach: Reach,
}

impl Outreach {
    /// `None` for a rank that has no network.
    pub fn of(host: &Host) -> Option<Self> {
        Some(Self {
            guests: Arc::clone(&host.guests),
            network: Arc::clone(host.own_network()?),
            settings: *host.settings(),
        })
    }

    /// This rank's.
    pub fn contact(&self) -> Contact {
        let roster = &self.guests.roster;
        Contact {
            card: roster.own.card.clone(),
            job_size: roster.memory.layout().ranks() as u16,
            ring_slots: self.settings.ring_slots,
            rank: roster.rank as u16,
            reach: self.network.own_reach(),
        }
    }

    /// For the other side's ranks, which have those `contacts`.
    pub fn introduce(&self, links: &dyn Links, contacts: Vec<Contact>) -> Result<Introduction<'_>> {
        let (guests, terms) = (&*self.guests, self.network.own_reach().terms);
        let (mut introduction, mut visits) = (
            Introduction::new(guests, Way::Network(Vec::new())),
            Vec::new(),
        );
        for contact in contacts {
            let (job, rank) = (contact.card.id.unique, contact.rank.into());
            if contact.reach.terms != terms {
                return Err(Error::Connect(format!(
                    "libfabric gives this job the provider {terms}, but the other {}; name one in FI_PROVIDER",
                    contact.reach.terms
                )));
            }
            if contact.rank >= contact.job_size {
                return Err(invalid());
            }
            if job != guests.job_id() && introduction.tie_to(job).is_none() {
                let mut settings = self.settings;
                (settings.ring_slots, settings.window_size) =
                    (settings.ring_slots.min(contact.ring_slots), 0);
                let (own, ranks) = (&guests.roster.own.card, contact.job_size.into());
                let open = || GuestJob::remote(own, contact.card, ranks, &settings);
                let tie = (guests.book()).admit((&guests.roster, links), (job, true), open)?;
                introduction.ties.push(tie);
            }
            if introduction.add(Member { job, rank })? {
                let tie = introduction.tie_to(job).ok_or_else(invalid)?;
                if guests.book().has_closed_link(tie, rank) {
                    let reason =
                        format!("the link to rank {rank} of the other job has been lost before");
                    return Err(Error::Connect(reason));
                }
                visits.push(self.network.admit(Arc::clone(&tie.0), rank, contact.reach));
            }
        }
        introduction.way = Way::Network(visits);
        Ok(introduction)
    }
}

impl<'g> Introduction<'g> {
    fn new(guests: &'g Guests, way: Way) -> Self {
        Self {
            guests,
            places: Vec::new(),
            ties: Vec::new(),
            way,
            linking: Vec::new(),
        }
    }

    /// For the `rank` of the side that has greeted with `ours`.
    pub fn by_offers(
        (guests, links): (&'g Guests, &dyn Links),
        rank: usize,
        [ours, theirs]: [Greeting; 2],
    ) -> Result<Self> {
        let (own, others, ring_slots) = ours.shape(theirs)?;
        let (written, unused) = ours.fetch()?;
        drop(unused);
        let (read, jobs) = theirs.fetch()?;
        let bridges = Arc::new([
            Bridge::open(written, own, others, ring_slots)?,
            Bridge::open(read, others, own, ring_slots)?,
        ]);
        let mut introduction = Self::new(guests, Way::Bridges(Arc::clone(&bridges), rank));
        let roster = &guests.roster;
        for (packet, files) in jobs.take(others) {
            let card: JobCard = postcard::from_bytes(&packet).map_err(|_| invalid())?;
            let job = card.id.unique;
            if job != guests.job_id() {
                let open = || GuestJob::open(&roster.own.card, card, files, roster.own.single_copy);
                let tie = guests.book().admit((roster, links), (job, false), open)?;
                introduction.ties.push(tie);
            }
        }
        for member in bridges[1].members() {
            introduction.add(member)?;
        }
        Ok(introduction)
    }

    fn tie_to(&self, job: u64) -> Option<&Arc<Tie>> {
        self.ties.iter().find(|tie| tie.card.id.unique == job)
    }

    /// Finds the place of the other side's next rank. True if this rank needs a link to it.
    fn add(&mut self, Member { job, rank }: Member) -> Result<bool> {
        let (mut book, tie) = (self.guests.book(), self.tie_to(job));
        let mut places = match tie {
            Some(tie) => tie.places(),
            None if job == self.guests.job_id() => 0..self.guests.roster.memory.layout().ranks(),
            None => return Err(invalid()),
        };
        let is_new = tie.is_some_and(|tie| !book.has_link(tie, rank));
        let place = places.nth(rank).ok_or_else(invalid)?;
        self.places.push(place);
        // Each end of a pair could keep the link of a different connection.
        if is_new && !book.linking.insert(place) {
            let reason = "another thread is making the first connection to one of those ranks";
            return Err(Error::Connect(reason.into()));
        }
        self.linking.extend(is_new.then_some(place));
        Ok(is_new)
    }

    /// Links this rank to those of the other side to which it has no link. Both ends of a pair find
    /// the same, since neither closes a link while it has an introduction.
    pub fn complete(mut self, links: &dyn Links) {
        let mut book = self.guests.book();
        let guest = |place: usize| {
            let tie = self.ties.iter().find(|it| it.places().contains(&place))?;
            Some((&**tie, place - tie.places().start))
        };
        match &mut self.way {
            Way::Bridges(bridges, own) => {
                for (other, &place) in self.places.iter().enumerate() {
                    if let Some(guest) =
                        guest(place).filter(|(tie, rank)| !book.has_link(tie, *rank))
                    {
                        let pairs = [bridges[0].pair(*own, other), bridges[1].pair(other, *own)];
                        let bridges = Arc::clone(bridges);
                        book.link(links, guest, Link::Bridged { bridges, pairs });
                    }
                }
            }
            Way::Network(visits) => {
                for visit in visits.drain(..) {
                    let guest = guest(visit.place()).expect("a visit has a tie");
                    visit.begin();
                    book.link(links, guest, Link::Network(Box::new(visit)));
                }
            }
        }
    }
}

impl Drop for Introduction<'_> {
    fn drop(&mut self) {
        // Before another thread may have their places.
        self.way = Way::Network(Vec::new());
        let mut book = self.guests.book();
        (self.linking.iter()).for_each(|place| _ = book.linking.remove(place));
    }
}
