//! The HT shared-memory transport, without std or an allocator.
