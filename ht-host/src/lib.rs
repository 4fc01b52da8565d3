//! The HT transport on Linux.
