//! Immutable content, and the references that keep it alive.
//!
//! Content is a small value in the key store, an extent, or a list of slices of other content. Whoever stores it keeps a
//! [`Hold`], and each hold has a row. A hold can only be made from new content or from another hold that the same
//! commit checks, so content whose last hold is gone never gets a new one.
//!
//! | Key | Value |
//! |---|---|
//! | `C` id | the bytes of inline content |
//! | `C` id holder | nothing: the row of a hold |
//! | `S` id end | the [`Slice`] of a list that ends at this offset |
//! | `E` id | the [`Content`] of an extent that was adopted, which tells a follower to fetch it |
//! | `D` time id holder | a [`Hold`] that was released at this time, or one of [`Loose`] content |

mod audit;
mod chunks;
mod collect;
pub(crate) mod extent_rows;
mod lists;
mod pins;
mod reader;
mod upload;

use std::ops::Range;

use bytes::Bytes;
use prost::{Enumeration, Message};

pub use self::audit::{Audit, Fault};
pub use self::lists::Slice;
pub use self::pins::Pin;
pub(crate) use self::pins::{Freeze, Pins};
pub use self::reader::Reader;
pub use self::upload::{Loose, Upload};
use crate::{ExtentId, Key, Store, Transaction};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enumeration)]
enum Kind {
    Empty = 0,
    Inline = 1,
    Extent = 2,
    List = 3,
}

/// Names some bytes. The default is no bytes at all.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Content {
    #[prost(enumeration = "Kind", tag = "1")]
    kind: i32,
    /// The first half of the id. It follows the clock, so that new rows land side by side.
    #[prost(fixed64, tag = "2")]
    born: u64,
    #[prost(fixed64, tag = "3")]
    random: u64,
    #[prost(uint64, tag = "4")]
    pub length: u64,
}

/// One reference to content, to be stored in a record and given to [`Transaction::release`] when that record goes.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Hold {
    #[prost(message, required, tag = "1")]
    pub content: Content,
    #[prost(fixed64, tag = "2")]
    holder: u64,
}

impl Content {
    fn new(store: &Store, kind: Kind) -> Self {
        let env = store.env();
        Self { kind: kind.into(), born: env.clock.real().0.cast_unsigned(), random: env.random(), length: 0 }
    }

    pub fn is_list(&self) -> bool {
        self.kind() == Kind::List
    }

    pub(crate) fn id(&self) -> ExtentId {
        (u128::from(self.born) << 64) | u128::from(self.random)
    }

    fn key(&self, store: &Store, tag: u8) -> Key {
        store.key(tag).bytes(&self.id().to_be_bytes())
    }

    fn inline_key(&self, store: &Store) -> Key {
        self.key(store, b'C')
    }

    fn holds(&self, store: &Store) -> Range<Key> {
        self.inline_key(store).successor()..self.inline_key(store).after_prefix()
    }

    fn slice_key(&self, store: &Store, end: u64) -> Key {
        self.key(store, b'S').number(end)
    }

    /// The rows of the slices that end after `offset`.
    fn slices_after(&self, store: &Store, offset: u64) -> Range<Key> {
        self.slice_key(store, offset).successor()..self.key(store, b'S').after_prefix()
    }
}

impl Hold {
    fn key(&self, store: &Store) -> Key {
        self.content.inline_key(store).number(self.holder)
    }

    fn dead_key(&self, store: &Store) -> Key {
        let now = store.env().clock.real().0.cast_unsigned();
        store.key(b'D').number(now).bytes(&self.content.id().to_be_bytes()).number(self.holder)
    }
}

impl Transaction {
    /// Adds a reference to content. This transaction must have got a record that keeps the content alive.
    pub fn hold(&self, content: Content) -> Hold {
        if content.kind() == Kind::Empty {
            return Hold { content, holder: 0 };
        }
        let hold = Hold { content, holder: self.store().env().random().max(1) };
        self.put_bytes(hold.key(self.store()), Bytes::new());
        hold
    }

    /// Gives up a reference. The bytes stay until they are collected, so a reader can finish.
    pub fn release(&self, hold: Hold) {
        if hold.content.kind() != Kind::Empty {
            self.put(hold.dead_key(self.store()), &hold);
        }
    }
}
