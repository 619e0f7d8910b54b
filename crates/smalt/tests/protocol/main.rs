//! The protocol, rule by rule, against a server on real sockets whose clock the tests move.

mod auth;
mod blob;
mod common;
mod compatibility;
mod geo;
mod harness;
mod queue;
mod table;
mod time_limits;
mod tokens;
