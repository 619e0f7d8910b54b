//! Immutable content, and the references that keep it alive.
//!
//! Content is a small value in the key store, an extent, or a list of slices of other content. Whoever stores it keeps a
//! [`Hold`], and each hold has a row. A hold can only be made from new content or from another hold that the same
//! commit checks, so content whose last hold is gone never gets a new one.

mod audit;
mod chunks;
mod cipher;
mod collect;
pub(crate) mod extent_rows;
mod holds;
mod lists;
mod pins;
mod reader;
mod record;
mod remnants;
mod upload;

pub use self::audit::{Audit, Fault};
pub use self::cipher::ContentKey;
pub use self::lists::Slice;
pub use self::pins::Pin;
pub(crate) use self::pins::{Freeze, Pins};
pub use self::reader::Reader;
pub(crate) use self::record::Kind;
pub use self::record::{Content, Hold};
pub use self::upload::{Loose, Upload};
