//! Ports and published names (MPI 5.0, section 11.9).

#[allow(unsafe_code)]
pub mod spawn;

use core::time::Duration;
use std::collections::BTreeMap;
use std::format;
use std::os::fd::BorrowedFd;
use std::string::String;
use std::sync::Arc;
use std::vec::Vec;

use ht_core::internal::Scopes;
use ht_host::internal::dynamic::{Port, Publication, look_up};

use crate::comm::{construct::within, hand_out};
use crate::prelude::*;

/// The ports that this process has open, by name.
static PORTS: Locked<BTreeMap<Vec<u8>, Arc<Port>>> = Locked::new(BTreeMap::new());
/// The services that it has published.
static SERVICES: Locked<BTreeMap<Vec<u8>, Service>> = Locked::new(BTreeMap::new());

/// A port's name, and what answers for it.
type Service = (Vec<u8>, Publication);

/// An error that quotes a `name`, where `reason` has `{}`.
fn about(class: ErrorClass, name: &[u8], reason: &str) -> Error {
    let name = format!("{:?}", String::from_utf8_lossy(name));
    Error::with_text(class, reason.replace("{}", &name))
}

fn not_open(name: &[u8]) -> Error {
    about(ErrorClass::Port, name, "this process has no open port {}")
}

/// Gives the program what `make` links `comm` to.
fn hand_out_link(
    (comm, root): (MPI_Comm, i32),
    place: Out<MPI_Comm>,
    make: impl FnOnce((&Communicator, usize)) -> Result<Communicator>,
) -> Result<()> {
    place.set(MPI_COMM_NULL);
    let root = usize::try_from(root).or(Err(Error::argument(ErrorClass::Root, "root", root)))?;
    let local = comm.object("comm")?;
    let made = within(session_of(comm.0), |scopes| {
        // The other side does not say which of its sessions this is in.
        *scopes = Scopes::ALL_SESSIONS;
        make((local, root))
    })?;
    hand_out(place, comm, Some(made))
}

/// How long to wait for the other side: the key `timeout`, in seconds.
fn timeout_in(info: MPI_Info) -> Result<Option<Duration>> {
    let parse = |text: &[u8]| {
        let seconds = str::from_utf8(text)
            .ok()
            .and_then(|it| it.trim().parse().ok());
        (seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())).ok_or_else(|| {
            about(
                ErrorClass::InfoValue,
                text,
                "timeout is {}, not a number of seconds",
            )
        })
    };
    (optional(info)?.and_then(|info| info.get("timeout", parse))).transpose()
}

/// An info that matters only at the root, and so is not checked before the call.
fn optional(info: MPI_Info) -> Result<Option<&'static Info>> {
    (info != MPI_INFO_NULL)
        .then(|| info.object("info"))
        .transpose()
}

pub fn MPI_Open_port(_info: Option<&Info>, mut port_name: OutString) -> Result<()> {
    let port = Arc::new(Port::open()?);
    port_name.set(port.name());
    PORTS.with(|ports| ports.insert(port.name().into(), port));
    Ok(())
}

pub fn MPI_Close_port(port_name: &[u8]) -> Result<()> {
    let closed = PORTS.with(|ports| ports.remove(port_name.trim_ascii()));
    closed.map(drop).ok_or_else(|| not_open(port_name))
}

pub fn MPI_Comm_accept(
    port_name: Text,
    info: MPI_Info,
    root: i32,
    comm: MPI_Comm,
    newcomm: Out<MPI_Comm>,
) -> Result<()> {
    let port = || {
        let name = port_name.read()?;
        let port = PORTS.with(|ports| ports.get(name.trim_ascii()).cloned());
        Ok((port.ok_or_else(|| not_open(name))?, timeout_in(info)?))
    };
    hand_out_link((comm, root), newcomm, |side| {
        ops::accept(engine(), side, port)
    })
}

pub fn MPI_Comm_connect(
    port_name: Text,
    info: MPI_Info,
    root: i32,
    comm: MPI_Comm,
    newcomm: Out<MPI_Comm>,
) -> Result<()> {
    let port = || {
        let name = port_name.read()?;
        let invalid = |_| {
            about(
                ErrorClass::Port,
                name,
                "{} is not the name of one of HT's ports",
            )
        };
        Ok((str::from_utf8(name).map_err(invalid)?, timeout_in(info)?))
    };
    hand_out_link((comm, root), newcomm, |side| {
        ops::connect(engine(), side, port)
    })
}

#[allow(unsafe_code)]
pub fn MPI_Comm_join(fd: i32, intercomm: Out<MPI_Comm>) -> Result<()> {
    intercomm.set(MPI_COMM_NULL);
    non_negative(fd.into(), "fd")?;
    // SAFETY: the standard has the program keep the socket open during the call.
    let socket = unsafe { BorrowedFd::borrow_raw(fd) };
    let joined = ops::join(engine(), &crate::runtime::running().self_comm, socket)?;
    hand_out(intercomm, MPI_COMM_SELF, joined)
}

pub fn MPI_Publish_name(service_name: &[u8], _info: Option<&Info>, port_name: &[u8]) -> Result<()> {
    if port_name.len() >= MPI_MAX_PORT_NAME as usize {
        let cause = "the length of port_name";
        return Err(Error::argument(ErrorClass::Port, cause, port_name.len()));
    }
    let published = (port_name.into(), Publication::new(service_name, port_name)?);
    SERVICES.with(|services| services.insert(service_name.into(), published));
    Ok(())
}

pub fn MPI_Unpublish_name(
    service_name: &[u8],
    _info: Option<&Info>,
    port_name: &[u8],
) -> Result<()> {
    let withdrawn = SERVICES.with(|services| {
        (services.get(service_name)).filter(|(port, _)| port == port_name)?;
        services.remove(service_name)
    });
    let reason = "this process has not published {} for that port";
    (withdrawn.map(drop)).ok_or_else(|| about(ErrorClass::Service, service_name, reason))
}

pub fn MPI_Lookup_name(
    service_name: &[u8],
    _info: Option<&Info>,
    mut port_name: OutString,
) -> Result<()> {
    let reason = "no process of this user on this machine has published {}";
    let found = look_up(service_name)?;
    port_name.set(found.ok_or_else(|| about(ErrorClass::Name, service_name, reason))?);
    Ok(())
}
