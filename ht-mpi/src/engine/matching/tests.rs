//! The queues and their index against two plain lists.

use std::vec::Vec;

use super::*;

type Wanted = (Option<usize>, u64, Option<u32>);
type Sent = (usize, u64, u32);

fn matches((peer, context, tag): Wanted, sent: Sent) -> bool {
    peer.is_none_or(|peer| peer == sent.0)
        && context == sent.1
        && tag.is_none_or(|tag| tag == sent.2)
}

#[test]
fn matching_agrees_with_two_lists() {
    let mut deepest = 0;
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut matching = Matching::new(ht_host::STORE);
        let mut posted: Vec<(Id, Wanted)> = Vec::new();
        let mut unexpected: Vec<(Id, Sent)> = Vec::new();
        let (mut free, tags) = (
            (0..3000).rev().map(Id).collect::<Vec<_>>(),
            [2, 10, 400][seed as usize % 3],
        );
        for step in 0..3000 {
            let sent = (
                random.usize(..3),
                random.u64(..2) << 33 | 4,
                random.u32(..tags),
            );
            // Long runs of one kind make the queues deep.
            let arrivals = if (step / 600 + seed) % 2 == 0 { 90 } else { 10 };
            if random.u32(..100) < 5 && !posted.is_empty() {
                let (id, _) = posted.remove(random.usize(..posted.len()));
                matching.forget(id);
                free.push(id);
            } else if random.u32(..100) < arrivals {
                let envelope = envelope(Context::from_bits(sent.1), sent.2);
                let expected = posted
                    .iter()
                    .position(|&(_, wanted)| matches(wanted, sent))
                    .map(|at| posted.remove(at).0);
                assert_eq!(
                    matching.find_receive(sent.0, &envelope),
                    expected,
                    "seed {seed}, step {step}"
                );
                if let Some(id) = expected {
                    matching.forget(id);
                    free.push(id);
                } else {
                    let id = free.pop().unwrap();
                    matching.keep_unexpected(id, sent.0, &envelope).unwrap();
                    unexpected.push((id, sent));
                }
            } else {
                let wanted = (
                    (random.u8(..4) > 0).then_some(sent.0),
                    sent.1,
                    (random.u8(..6) > 0).then_some(sent.2),
                );
                let key = Key::new(wanted.0, Context::from_bits(wanted.1), wanted.2);
                let expected = unexpected
                    .iter()
                    .position(|&(_, sent)| matches(wanted, sent))
                    .map(|at| unexpected.remove(at).0);
                assert_eq!(
                    matching.find_unexpected(key),
                    expected,
                    "seed {seed}, step {step}"
                );
                if let Some(id) = expected {
                    matching.forget(id);
                    free.push(id);
                } else {
                    let id = free.pop().unwrap();
                    matching.post(id, key).unwrap();
                    posted.push((id, wanted));
                }
            }
            assert_eq!(
                matching.lengths,
                [posted.len() as u32, unexpected.len() as u32]
            );
        }
        deepest = deepest.max(matching.index.fewest_chains());
    }
    assert!(deepest >= 128, "some table never had to grow");
}
