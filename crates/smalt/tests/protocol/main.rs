//! The protocol, rule by rule, against a server on real sockets whose clock the tests move.

mod access;
mod accounts;
mod auth;
mod bad_days;
mod blob;
mod common;
mod compatibility;
mod errors;
mod file;
mod fixture;
mod geo;
mod harness;
mod host_names;
mod identity;
mod lake;
mod library;
mod management;
mod odd_text;
mod overload;
mod queue;
mod roles;
mod settings;
mod table;
mod time_limits;
mod tokens;
mod web_pages;
