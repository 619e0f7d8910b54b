//! Azure's role-based access control: who has which role, and where.
//!
//! A [`Role`] lists permissions. An [`Assignment`] gives it to a principal at a [`Scope`]. The [`Directory`] holds the
//! identities, the roles and the assignments of a server, and gives a caller's [`Grants`].

mod built_in;
mod directory;
mod grants;
mod role;
mod scope;

pub use self::directory::{Assignment, Directory, Identity, OWNER, stable_id};
pub use self::grants::Grants;
pub use self::role::{Role, RoleDefinition};
pub use self::scope::{SUBSCRIPTION, Scope};
