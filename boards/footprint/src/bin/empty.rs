//! Starts both cores and exits: the image that the others are measured against.

#![no_std]
#![no_main]

ht_footprint::entry!(|_| Some(()));
