//! Categories, and enumerations (MPI 5.0, sections 15.3.5 and 15.3.9).

use std::vec::Vec;

use super::results::{Name, Room, give, nth};
use super::{Done, Listed, answer, catalog, check_started};
use crate::prelude::*;

pub(super) struct Category {
    pub name: &'static str,
    meaning: &'static str,
    /// It has all of each.
    members: &'static [Listed],
}

pub(super) const ALL: [Category; 2] = [
    Category {
        name: "settings",
        meaning: "The settings of the job",
        members: &[Listed::Controls],
    },
    Category {
        name: "messages",
        meaning: "The program's point-to-point messages",
        members: &[Listed::Measures, Listed::Events],
    },
];

impl Category {
    fn count(&self, listed: Listed) -> i32 {
        match self.members.contains(&listed) {
            true => catalog::count(listed) as i32,
            false => 0,
        }
    }
}

pub fn MPI_T_category_get_info(
    cat_index: i32,
    name: Name,
    name_len: Option<Out<i32>>,
    desc: Name,
    desc_len: Option<Out<i32>>,
    num_cvars: Option<Out<i32>>,
    num_pvars: Option<Out<i32>>,
    num_categories: Option<Out<i32>>,
) -> Done {
    let category = nth(&ALL, cat_index)?;
    name.give(name_len, category.name);
    desc.give(desc_len, category.meaning);
    give(num_cvars, category.count(Listed::Controls));
    give(num_pvars, category.count(Listed::Measures));
    give(num_categories, category.count(Listed::Categories));
    Ok(())
}

pub fn MPI_T_category_get_num_events(cat_index: i32, num_events: Option<Out<i32>>) -> Done {
    answer(num_events, nth(&ALL, cat_index)?.count(Listed::Events))
}

macro_rules! list {
    ($(fn $name:ident: $listed:ident),*) => {$(
        pub fn $name(cat_index: i32, len: i32, indices: Room<i32>) -> Done {
            let count = nth(&ALL, cat_index)?.count(Listed::$listed);
            (len >= 0).then_some(()).ok_or(Code(MPI_T_ERR_INVALID))?;
            // SAFETY: the array has `len` entries.
            unsafe { indices.fill(&(0..count.min(len)).collect::<Vec<_>>()) }
        }
    )*};
}

list! {
    fn MPI_T_category_get_categories: Categories, fn MPI_T_category_get_cvars: Controls,
    fn MPI_T_category_get_events: Events, fn MPI_T_category_get_pvars: Measures
}

/// The handle of the values of a setting that is on or off.
pub(super) const SWITCH: usize = 1;
/// The handle of the names of an event's elements.
pub(super) const ELEMENTS: usize = 2;

/// An enumeration's name, and those of its values from 0 on.
fn enumeration(handle: usize) -> Done<(&'static str, &'static [&'static str])> {
    check_started()?;
    match handle {
        SWITCH => Ok(("switch", &["off", "on"])),
        ELEMENTS => Ok(("message", &["peer", "tag", "bytes", "communicator"])),
        _ => Err(Code(MPI_T_ERR_INVALID_HANDLE)),
    }
}

pub fn MPI_T_enum_get_info(
    enumtype: usize,
    num: Option<Out<i32>>,
    name: Name,
    name_len: Option<Out<i32>>,
) -> Done {
    let (title, items) = enumeration(enumtype)?;
    give(num, items.len() as i32);
    name.give(name_len, title);
    Ok(())
}

pub fn MPI_T_enum_get_item(
    enumtype: usize,
    index: i32,
    value: Option<Out<i32>>,
    name: Name,
    name_len: Option<Out<i32>>,
) -> Done {
    name.give(name_len, nth(enumeration(enumtype)?.1, index)?);
    give(value, index);
    Ok(())
}
