//! Random graphs of commands, against a model that runs them one by one as they are made.
//!
//! A command's wait list is random, plus only those edges that its data needs and that nothing
//! else implies. So the result depends on the order of queues, barriers and markers too.

use std::ops::Range;

use fastrand::Rng;
use ht_mpi::queue::{
    Access, Arguments, Buffer, Context, Event, Kernel, Properties, Queue, Status, serve,
};
use ht_mpi::{Comm, Error, ErrorClass, Result};

/// A bit for each step.
type Set = u128;

const STEPS: usize = Set::BITS as usize;
const BUFFERS: usize = 6;
const QUEUES: usize = 4;
const LONGEST: usize = 300;
pub const DEVICE_BYTES: usize = BUFFERS * (4 * LONGEST + 64);

fn members(set: Set) -> impl Iterator<Item = usize> {
    (0..STEPS).filter(move |step| set >> step & 1 != 0)
}

fn mix(input: &[u32], output: &mut [u32], salt: u32) {
    for (word, other) in output.iter_mut().zip(input.iter().cycle()) {
        *word = word.wrapping_mul(31).wrapping_add(other ^ salt);
    }
}

fn failure_of(step: usize) -> Error {
    Error::argument(ErrorClass::Io, "told to fail: step", step)
}

const KERNELS: &[Kernel<'_>] = &[
    Kernel::new("mix", &|arguments: &mut Arguments<'_>| {
        mix(
            arguments.input(0)?,
            arguments.update(1)?,
            arguments.value()?,
        );
        Ok(())
    }),
    Kernel::new("fail", &|arguments| Err(failure_of(arguments.value()?))),
];

/// Numbers are those of buffers.
#[derive(Debug)]
enum Action {
    Write(usize, usize, Vec<u32>),
    /// With what it must find, unless it fails.
    Read(usize, usize, Vec<u32>),
    Fill(usize, Range<usize>, u32),
    Copy(usize, Range<usize>, usize, usize),
    Mix(usize, usize, u32),
    Fail,
    Marker,
    Barrier,
    /// Whether it will fail.
    UserEvent(bool),
    /// Sets the user event of this step.
    Set(usize),
    Finish,
}

#[derive(Debug)]
struct Step {
    action: Action,
    queue: usize,
    after: Set,
    blocking: bool,
    /// The steps that must have ended before it does.
    ancestors: Set,
    /// The failing steps whose error it may give. It fails if there is any.
    causes: Set,
}

#[derive(Clone, Copy, Default)]
struct QueueModel {
    out_of_order: bool,
    gate: Set,
    unfinished: Set,
}

struct Model {
    random: Rng,
    devices: usize,
    may_fail: bool,
    memory: Vec<Vec<u32>>,
    queues: [QueueModel; QUEUES],
    steps: Vec<Step>,
    with_events: Set,
    unset: Set,
    /// What the host has seen the end of.
    ended: Set,
    /// By buffer.
    readers: [Set; BUFFERS],
    writers: [Set; BUFFERS],
}

impl Model {
    fn new(seed: u64, devices: usize) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut contents = |_| vec![random.u32(..); random.usize(1..=LONGEST)];
        Self {
            memory: (0..BUFFERS).map(&mut contents).collect(),
            queues: std::array::from_fn(|_| QueueModel {
                out_of_order: random.bool(),
                ..QueueModel::default()
            }),
            may_fail: seed.is_multiple_of(3),
            random,
            devices,
            steps: Vec::new(),
            with_events: 0,
            unset: 0,
            ended: 0,
            readers: [0; BUFFERS],
            writers: [0; BUFFERS],
        }
    }

    fn over(&self, set: Set, field: fn(&Step) -> Set) -> Set {
        members(set).fold(0, |all, step| all | field(&self.steps[step]))
    }

    fn with_ancestors(&self, set: Set) -> Set {
        set | self.over(set, |step| step.ancestors)
    }

    fn range_in(&mut self, buffer: usize, longest: usize) -> Range<usize> {
        let len = self.random.usize(..=self.memory[buffer].len().min(longest));
        let start = self.random.usize(..=self.memory[buffer].len() - len);
        start..start + len
    }

    fn random_action(&mut self, queue: usize) -> Action {
        let near = (0..BUFFERS).filter(|buffer| buffer % self.devices == queue % self.devices);
        let mut near: Vec<usize> = near.collect();
        self.random.shuffle(&mut near);
        let (buffer, far) = (near[0], self.random.usize(..BUFFERS));
        let (range, word) = (self.range_in(buffer, LONGEST), self.random.u32(..));
        let unfinished = self.with_ancestors(self.queues[queue].unfinished);
        match self.random.u8(..40) {
            0..5 => Action::Write(
                buffer,
                range.start,
                range.map(|at| word ^ at as u32).collect(),
            ),
            5..12 => Action::Read(buffer, range.start, vec![0; range.len()]),
            12..15 => Action::Fill(buffer, range, word),
            15..20 => {
                let (from, to) = [(buffer, far), (far, buffer)][word as usize % 2];
                let range = self.range_in(from, self.memory[to].len());
                let offset = self.random.usize(..=self.memory[to].len() - range.len());
                Action::Copy(from, range, to, offset)
            }
            20 if self.may_fail => Action::Fail,
            21..23 => Action::Marker,
            23..25 => Action::Barrier,
            25..27 => Action::UserEvent(self.may_fail && word.is_multiple_of(3)),
            27 if let Some(step) = members(self.unset).last() => Action::Set(step),
            28..31 if unfinished & self.unset == 0 => Action::Finish,
            _ => Action::Mix(near[1], buffer, word),
        }
    }

    fn add_step(&mut self) {
        let (this, queue) = (1 << self.steps.len(), self.random.usize(..QUEUES));
        let mut step = Step {
            action: self.random_action(queue),
            queue,
            after: 0,
            blocking: false,
            ancestors: 0,
            causes: 0,
        };
        match step.action {
            Action::UserEvent(fails) => {
                step.causes = if fails { this } else { 0 };
                self.unset |= this;
                self.with_events |= this;
            }
            Action::Set(event) => self.unset &= !(1 << event),
            Action::Finish => {
                let unfinished = std::mem::take(&mut self.queues[queue].unfinished);
                step.causes = self.over(unfinished, |step| step.causes);
                self.ended |= self.with_ancestors(unfinished);
                self.queues[queue].gate = 0;
            }
            _ => {
                self.order(&mut step, this);
                if step.causes == 0 {
                    self.apply(&mut step.action);
                }
            }
        }
        self.steps.push(step);
    }

    /// Gives a command its wait list, and works out what follows from that.
    fn order(&mut self, step: &mut Step, this: Set) {
        for _ in 0..self.random.u8(..3) {
            let recent = self.steps.len().saturating_sub(self.random.usize(1..12));
            step.after |= self.with_events & 1 << recent;
        }
        let (reads, writes) = match step.action {
            Action::Write(to, ..) | Action::Fill(to, ..) => (None, Some(to)),
            Action::Read(from, ..) => (Some(from), None),
            Action::Copy(from, _, to, _) | Action::Mix(from, to, _) => (Some(from), Some(to)),
            _ => (None, None),
        };
        let queue = self.queues[step.queue];
        let mut conflicts = reads.map_or(0, |from| self.writers[from])
            | writes.map_or(0, |to| self.writers[to] | self.readers[to]);
        loop {
            conflicts &= !(self.ended | self.with_ancestors(step.after | queue.gate));
            let Some(latest) = members(conflicts).last() else {
                break;
            };
            step.after |= 1 << latest;
        }
        let mut waits_for = step.after | queue.gate;
        if matches!(step.action, Action::Marker | Action::Barrier) && step.after == 0 {
            waits_for |= queue.unfinished;
        }
        step.ancestors = self.with_ancestors(waits_for);
        step.causes = match self.over(waits_for, |step| step.causes) {
            0 if matches!(step.action, Action::Fail) => this,
            inherited => inherited,
        };
        step.blocking = matches!(step.action, Action::Write(..) | Action::Read(..))
            && step.ancestors & self.unset == 0
            && step.causes == 0
            && self.random.u8(..4) == 0;

        if step.blocking {
            self.ended |= this | step.ancestors;
        }
        if !queue.out_of_order || matches!(step.action, Action::Barrier) {
            self.queues[step.queue].gate = this;
        }
        self.queues[step.queue].unfinished |= this;
        self.with_events |= this;
        // A command that fails touches nothing, so nothing has to wait for it.
        if step.causes == 0 {
            reads.inspect(|&from| self.readers[from] |= this);
            writes.inspect(|&to| self.writers[to] |= this);
        }
    }

    fn apply(&mut self, action: &mut Action) {
        let memory = &mut self.memory;
        match action {
            Action::Write(to, at, data) => memory[*to][*at..][..data.len()].copy_from_slice(data),
            Action::Read(from, at, data) => *data = memory[*from][*at..][..data.len()].to_vec(),
            Action::Fill(to, range, word) => memory[*to][range.clone()].fill(*word),
            Action::Copy(from, range, to, at) => {
                let data = memory[*from][range.clone()].to_vec();
                memory[*to][*at..][..data.len()].copy_from_slice(&data);
            }
            Action::Mix(from, to, salt) => mix(&memory[*from].clone(), &mut memory[*to], *salt),
            _ => {}
        }
    }
}

#[track_caller]
fn check_outcome(seed: u64, number: usize, step: &Step, outcome: Result<()>) {
    let is_right = match outcome {
        Ok(()) => step.causes == 0,
        Err(error) => members(step.causes).any(|cause| error.value() == Some(cause as isize)),
    };
    assert!(
        is_right,
        "seed {seed}, step {number}: {outcome:?}\n{step:?}"
    );
}

fn check_graph(context: &Context<'_>, seed: u64) -> Result<()> {
    let devices: Vec<usize> = context.devices().collect();
    let device_of = |number: usize| devices[number % devices.len()];
    let mut model = Model::new(seed, devices.len());
    let buffers: Vec<Buffer<'_, u32>> = (model.memory.iter().enumerate())
        .map(|(number, data)| context.buffer_from(device_of(number), Access::ReadWrite, data))
        .collect::<Result<_>>()?;
    let queues: Vec<Queue<'_>> = (model.queues.iter().enumerate())
        .map(|(number, queue)| {
            let mut properties = Properties::IN_ORDER.with_profiling();
            properties.out_of_order = queue.out_of_order;
            context.queue_with(device_of(number), properties)
        })
        .collect::<Result<_>>()?;
    (0..STEPS).for_each(|_| model.add_step());
    let steps = &model.steps;

    let mut seen = vec![[0u32; LONGEST]; STEPS];
    let mut events: Vec<Option<Event<'_>>> = Vec::new();
    let transfers = context.scope(|scope| {
        let mut unset = std::collections::BTreeMap::new();
        let set = |number: usize, event: ht_mpi::queue::UserEvent<'_>| match steps[number].causes {
            0 => event.complete(),
            _ => event.fail(failure_of(number)),
        };
        for (number, (step, seen)) in steps.iter().zip(&mut seen).enumerate() {
            let after: Vec<_> = members(step.after).flat_map(|at| &events[at]).collect();
            let (queue, after) = (&queues[step.queue], &after[..]);
            let event = match &step.action {
                Action::Write(to, at, data) => Some(match step.blocking {
                    true => queue.write(&buffers[*to], *at, data, after),
                    false => queue.start_write(scope, &buffers[*to], *at, data, after),
                }),
                Action::Read(from, at, data) => {
                    let (from, seen) = (&buffers[*from], &mut seen[..data.len()]);
                    Some(match step.blocking {
                        true => queue.read(from, *at, seen, after),
                        false => queue.start_read(scope, from, *at, seen, after),
                    })
                }
                Action::Fill(to, range, word) => {
                    Some(queue.fill(&buffers[*to], range.clone(), *word, after))
                }
                Action::Copy(from, range, to, at) => Some(queue.copy(
                    (&buffers[*from], range.clone()),
                    (&buffers[*to], *at),
                    after,
                )),
                Action::Mix(from, to, salt) => {
                    Some(queue.run("mix", &[&buffers[*from], &buffers[*to]], salt, after))
                }
                Action::Fail => Some(queue.run("fail", &[], &number, after)),
                Action::Marker => Some(queue.marker(after)),
                Action::Barrier => Some(queue.barrier(after)),
                Action::UserEvent(_) => {
                    let event = unset.entry(number).or_insert(context.user_event()?);
                    Some(Ok(event.event().clone()))
                }
                Action::Set(event) => {
                    set(*event, unset.remove(event).unwrap());
                    None
                }
                Action::Finish => {
                    check_outcome(seed, number, step, queue.finish());
                    None
                }
            };
            let event = event.transpose().unwrap();
            if let (Some(event), Some(_)) = (
                &event,
                unset.keys().find(|&at| step.ancestors >> at & 1 != 0),
            ) {
                assert_eq!(event.status(), Status::Queued, "seed {seed}, step {number}");
            }
            events.push(event);
        }
        (unset.into_iter().rev()).for_each(|(number, event)| set(number, event));
        Ok(())
    });

    let mut has_failed_transfer = false;
    for (number, (step, event)) in steps.iter().zip(&events).enumerate() {
        let Some(event) = event else { continue };
        check_outcome(seed, number, step, event.wait());
        let is_transfer = matches!(step.action, Action::Write(..) | Action::Read(..));
        has_failed_transfer |= is_transfer && step.causes != 0;
        // A read that fails keeps the zeroes that both sides start with.
        if let Action::Read(_, _, data) = &step.action {
            assert_eq!(
                &seen[number][..data.len()],
                data,
                "seed {seed}, step {number}"
            );
        }
        if let Some(times) = event.profile() {
            let times = [times.queued, times.submitted, times.started, times.ended];
            assert!(times.is_sorted(), "seed {seed}, step {number}: {times:?}");
        }
    }
    assert_eq!(transfers.is_err(), has_failed_transfer, "seed {seed}");
    for (buffer, expected) in buffers.iter().zip(&model.memory) {
        let mut found = vec![0; expected.len()];
        (context.queue(buffer.device())?).read(buffer, 0, &mut found, &[])?;
        assert_eq!(&found, expected, "seed {seed}");
    }
    Ok(())
}

/// Checks one graph for each seed, with the last rank as the host of up to three devices.
pub fn check(comm: &Comm<'_>, mut seeds: Range<u64>) -> Result<()> {
    if comm.rank() + 1 < comm.size() {
        return serve(comm, DEVICE_BYTES, KERNELS);
    }
    let context = Context::new(comm)?;
    seeds.try_for_each(|seed| check_graph(&context, seed))?;
    context.close()
}
