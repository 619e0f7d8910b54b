//! Credentials in, a [`Principal`] out.
//!
//! [`shared_key`], [`sas`] and [`bearer`] each check one kind of credential against a [`Realm`], which is one service of
//! one account. The principal then says which [`Action`]s it may take, by its SAS or by its roles, which are in [`rbac`].
//! Nothing here reads the store: a SAS that names a stored
//! access policy is given the policies by its caller.
//!
//! This crate is a part of `smalt` and promises no stable API.

mod action;
pub mod bearer;
pub mod delegation;
pub mod entra;
mod issuer;
mod key;
mod policy;
mod principal;
pub mod rbac;
mod realm;
pub mod sas;
pub mod shared_key;

pub use action::{Action, Needs};
pub use issuer::{Issuer, Issuers};
pub use key::SigningKey;
pub use policy::{Policy, PublicAccess, is_in_order};
pub use principal::Principal;
pub use realm::{AccountKeys, OtherTokens, Realm, SharedKeyForm, Tenant};
pub use sas::SasScope;
