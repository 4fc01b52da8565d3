//! A board's communicators have no slots, and count all collectives in one series.

#[derive(Default)]
pub struct Linux {}
