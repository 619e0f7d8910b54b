//! A file's bytes. One that was written in a single piece is plain content, and any other a list of slices.

use std::ops::Range;

use bytes::Bytes;
use smalt_protocol::Result;
use smalt_store::{Hold, Slice};

use crate::namespace::writer::Writer;
use crate::record::node::Node;

/// Each takes a node from [`Writer::edit`], or a new one.
impl Writer {
    /// Replaces all of a file's bytes. Its size stays.
    pub(crate) fn replace_content(&self, node: &mut Node, hold: Hold) {
        self.tx.release(std::mem::replace(&mut node.hold, hold));
        node.shares_list = false;
    }

    /// Leaves the file with a list that is only its own, and that has nothing in a range.
    async fn make_room(&self, node: &mut Node, range: Range<u64>) -> Result<()> {
        if node.hold.content.is_list() && !node.shares_list {
            self.tx.cut_slices(&node.hold.content, range, None).await?;
        } else {
            let fork = self.tx.fork_without(&node.hold.content, range).await?;
            self.replace_content(node, fork);
        }
        node.hold.content.length = node.size;
        Ok(())
    }

    /// Puts content in a range within the file. With the default hold it clears the range.
    pub(crate) async fn write(&self, node: &mut Node, range: Range<u64>, hold: Hold) -> Result<()> {
        let is_clear = hold == Hold::default();
        if range == (0..node.size) && !is_clear && !hold.content.is_list() {
            self.replace_content(node, hold);
            return Ok(());
        }
        self.make_room(node, range.clone()).await?;
        // A clear has no content of its own by which a difference between snapshots could tell it from an earlier one.
        let label = if is_clear { Bytes::copy_from_slice(&node.modified.to_be_bytes()) } else { Bytes::new() };
        let slice = Slice { hold, start: range.start, offset: 0, length: range.end - range.start, label, origin: None };
        self.tx.put_slice(&node.hold.content, &slice);
        Ok(())
    }

    pub(crate) async fn resize(&self, node: &mut Node, size: u64) -> Result<()> {
        self.count_resize(node.size, size).await?;
        let written = node.hold.content.length;
        node.size = size;
        match size {
            0 => self.replace_content(node, Hold::default()),
            _ if size < written => self.make_room(node, size..written).await?,
            _ => {}
        }
        Ok(())
    }
}
