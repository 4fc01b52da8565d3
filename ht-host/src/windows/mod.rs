//! Window memory: the rest of the region's file, which is sparse and mapped only where it is used.

#[allow(unsafe_code)]
mod fork;
mod free_ranges;
#[allow(unsafe_code)]
mod pager;
mod quota;

pub(crate) use pager::Windows;
