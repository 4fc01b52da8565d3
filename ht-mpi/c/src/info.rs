//! Info objects (MPI 5.0, chapter 10).

use crate::objects::info::ENVIRONMENT;
use crate::prelude::*;

fn checked_key(key: &[u8]) -> Result<&[u8]> {
    match (1..MPI_MAX_INFO_KEY as usize).contains(&key.len()) {
        true => Ok(key),
        false => Err(Error::argument(
            ErrorClass::InfoKey,
            "the key's length",
            key.len(),
        )),
    }
}

pub fn MPI_Info_create(info: Out<MPI_Info>) -> Result<()> {
    Info::hand_out(info, |_| Ok(()))
}

/// The command line is the process's own, unless one is passed.
pub fn MPI_Info_create_env(_argc: usize, mut argv: Strings, info: Out<MPI_Info>) -> Result<()> {
    Info::hand_out(info, |new| {
        new.describe_program()?;
        new.merge(&ENVIRONMENT)?;
        let Some(command) = argv.next() else {
            return Ok(());
        };
        let longest = MPI_MAX_INFO_VAL as usize - 1;
        new.set("command", &command[..command.len().min(longest)])?;
        let line = argv.flat_map(|word| b" ".iter().chain(word)).skip(1);
        match List::collect(STORE, line.take(longest).copied())? {
            line if line.is_empty() => _ = new.0.with(|entries| entries.remove(b"argv")),
            line => new.set("argv", line)?,
        }
        Ok(())
    })
}

pub fn MPI_Info_dup(info: &Info, newinfo: Out<MPI_Info>) -> Result<()> {
    Info::hand_out(newinfo, |new| new.merge(info))
}

pub fn MPI_Info_free(info: Out<MPI_Info>) -> Result<()> {
    free(info, "info")
}

pub fn MPI_Info_set(info: &Info, key: &[u8], value: &[u8]) -> Result<()> {
    if value.len() > MPI_MAX_INFO_VAL as usize {
        return Err(Error::argument(
            ErrorClass::InfoValue,
            "the value's length",
            value.len(),
        ));
    }
    info.set(checked_key(key)?, value)
}

pub fn MPI_Info_delete(info: &Info, key: &[u8]) -> Result<()> {
    let key = checked_key(key)?;
    let removed = info.0.with(|entries| entries.remove(key));
    (removed.map(drop)).ok_or(Error::new(ErrorClass::InfoNokey, "the key is not set"))
}

pub fn MPI_Info_get_string(
    info: &Info,
    key: &[u8],
    buflen: Out<i32>,
    mut value: OutString,
    flag: Out<i32>,
) -> Result<()> {
    let found = info.get(checked_key(key)?, |text| {
        value.set(text);
        buflen.set(text.len() as i32 + 1);
    });
    flag.set(found.is_some().into());
    Ok(())
}

pub fn MPI_Info_get(
    info: &Info,
    key: &[u8],
    _valuelen: usize,
    mut value: OutString,
    flag: Out<i32>,
) -> Result<()> {
    flag.set(
        info.get(checked_key(key)?, |text| value.set(text))
            .is_some()
            .into(),
    );
    Ok(())
}

pub fn MPI_Info_get_valuelen(
    info: &Info,
    key: &[u8],
    valuelen: Out<i32>,
    flag: Out<i32>,
) -> Result<()> {
    let found = info.get(checked_key(key)?, |text| valuelen.set(text.len() as i32));
    flag.set(found.is_some().into());
    Ok(())
}

pub fn MPI_Info_get_nkeys(info: &Info, nkeys: Out<i32>) {
    nkeys.set(info.0.with(|entries| entries.len()) as i32);
}

pub fn MPI_Info_get_nthkey(info: &Info, n: usize, mut key: OutString) -> Result<()> {
    let found = info
        .0
        .with(|entries| entries.nth(n).map(|(k, _)| key.set(&**k)));
    found
        .map(drop)
        .ok_or(Error::argument(ErrorClass::Arg, "n", n))
}
