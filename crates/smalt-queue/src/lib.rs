//! Smalt's Queue service.
//!
//! This crate is a part of `smalt` and promises no stable API.

mod azurite;
mod expiry;
mod messages;
mod operations;
mod queues;
mod receive;
mod record;
mod wire;

pub use operations::SERVICE;
