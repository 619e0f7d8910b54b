//! The admin API: JSON over HTTP, guarded by a token. The same port has the console, the token endpoint (`tokens.rs`)
//! and Azure's management API (`management/`), and takes the messages of replication.
//!
//! `serve.rs` decides who may ask. `routes/mod.rs` is the table of routes. A route's handler has typed input and output
//! (`route.rs`), and the OpenAPI description is made from those types, so it cannot fall behind them.
//!
//! This crate is a part of `smalt` and promises no stable API.

mod accounts;
mod admin;
mod automation;
mod body;
mod checkpoints;
mod console;
pub mod data;
mod environment;
mod local;
mod management;
mod metrics;
mod observed;
mod openapi;
mod refusal;
mod requests;
mod route;
mod routes;
mod sas;
mod secret;
mod serve;
mod tokens;
mod traffic;

pub use self::accounts::NewAccount;
pub use self::admin::{Admin, LocalAuthority};
pub use self::checkpoints::{DECLARED, SavedCheckpoint};
pub use self::console::SeenWrites;
pub use self::environment::TRUST_VARIABLES;
pub use self::local::local_client;
pub use self::metrics::{DroppedLines, Metrics};
pub use self::refusal::Refusal;
pub use self::requests::{Entry, Requests};
pub use self::routes::{SubscriptionStatus, lag};
pub use self::sas::SasRequest;
pub use self::secret::Secret;
