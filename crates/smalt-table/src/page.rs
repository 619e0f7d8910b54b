//! One page of a query, of entities or of tables.
//!
//! A page ends when it is full and the next match has been found, or when its time is up. Either way it names the
//! first row that it did not deal with, so no state is kept between pages, and the last page has no token.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use smalt_rest::listing::PAGE_BYTES;
use smalt_rest::{Call, Code, Result};
use smalt_store::{Clock, KeyRange, Row, Step, Transaction, Visitor};

use crate::wire::render::Renderer;

const PAGE_ITEMS: usize = 1000;
const PAGE_TIME: Duration = Duration::from_secs(5);

/// Under a short `timeout`, a page ends this long before it, which leaves time to answer.
const REPLY_TIME: Duration = Duration::from_millis(200);

/// The clock is read after this many rows, so every page gets at least this far.
const ROWS_PER_CLOCK_READ: usize = 16;

/// What a query looks for and how it writes what it finds.
pub(crate) trait Selection: Send + Sync + 'static {
    /// `None` if the row matches; otherwise, where to look next.
    fn skip(&self, key: &[u8], value: &[u8]) -> smalt_store::Result<Option<Step>>;

    fn write(&self, key: &[u8], value: &[u8], json: &mut Vec<u8>) -> smalt_store::Result<()>;
}

pub(crate) struct Page {
    /// The reply, up to the last item.
    pub(crate) json: Vec<u8>,
    /// The row that the next page begins at.
    pub(crate) next: Option<Row>,
}

/// `$top`, which is the size of a page and never a total.
pub(crate) fn size(call: &Call) -> Result<usize> {
    let Some(top) = call.request.parameter("$top") else { return Ok(PAGE_ITEMS) };
    let size = top.trim().parse().ok().filter(|&size| size <= PAGE_ITEMS);
    size.ok_or_else(|| Code::InvalidInput.because("$top must be a number from 0 to 1000."))
}

pub(crate) async fn read(
    call: &Call,
    tx: &Transaction,
    ranges: Vec<KeyRange>,
    size: usize,
    renderer: &Renderer,
    selection: impl Selection,
) -> Result<Page> {
    let pager = Pager {
        selection,
        page: Page { json: renderer.begin_collection(), next: None },
        room: size,
        examined: 0,
        clock: call.tenant.env().clock.clone(),
        ends: call.deadline.end().saturating_sub(REPLY_TIME),
    };
    // A page of nothing could not make progress, so it has no token either.
    Ok(if size == 0 { pager.page } else { tx.scan(ranges, pager).await?.page })
}

struct Pager<S> {
    selection: S,
    page: Page,
    room: usize,
    examined: usize,
    clock: Arc<dyn Clock>,
    ends: Duration,
}

impl<S> Pager<S> {
    fn is_out_of_time(&mut self) -> bool {
        if self.examined == 0 {
            // Waiting for the store counts against the request's limit, but is not execution.
            self.ends = self.ends.min(self.clock.monotonic() + PAGE_TIME);
            return false;
        }
        self.examined.is_multiple_of(ROWS_PER_CLOCK_READ) && self.clock.monotonic() >= self.ends
    }

    fn end_before(&mut self, key: &[u8], value: &[u8]) -> Step {
        self.page.next = Some((key.into(), Bytes::copy_from_slice(value)));
        Step::Stop
    }
}

impl<S: Selection> Visitor for Pager<S> {
    fn visit(&mut self, key: &[u8], value: &[u8]) -> smalt_store::Result<Step> {
        if self.is_out_of_time() {
            return Ok(self.end_before(key, value));
        }
        self.examined += 1;
        if let Some(step) = self.selection.skip(key, value)? {
            return Ok(step);
        }
        if self.room == 0 || self.page.json.len() >= PAGE_BYTES {
            return Ok(self.end_before(key, value));
        }
        if !self.page.json.ends_with(b"[") {
            self.page.json.push(b',');
        }
        self.selection.write(key, value, &mut self.page.json)?;
        self.room -= 1;
        Ok(Step::Next)
    }
}
