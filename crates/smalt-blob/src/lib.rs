//! Smalt's Blob service.
//!
//! This crate is a part of `smalt` and promises no stable API.

mod azurite;
mod model;
mod operations;
mod ops;
mod transfer;
mod wire;

pub use operations::SERVICE;
