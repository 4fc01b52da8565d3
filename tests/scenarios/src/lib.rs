//! Test programs that run on hosts and boards alike.
