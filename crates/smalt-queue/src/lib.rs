//! Smalt's Queue service.
//!
//! Begin with the table in `operations.rs`, which leads from Azure's name for an operation to its handler. A message's
//! key holds the time at which it becomes visible (`record.rs`), so `receive.rs` finds the next ones at the start of a
//! range, and hiding a message moves it.
//!
//! This crate is a part of `smalt` and promises no stable API.

mod azurite;
mod console;
mod expiry;
mod messages;
mod operations;
mod queues;
mod receive;
mod record;
mod wire;

pub use azurite::import as import_from_azurite;
pub use messages::put_all as put_messages;
pub use operations::SERVICE;
