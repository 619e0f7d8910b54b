//! The console's look at a queue, which takes the place of Peek Messages.

use smalt_protocol::{Request, Response, Result};
use smalt_service::listing::Page;
use smalt_service::{Call, listing};

use crate::record::{Message, Queue};
use crate::wire::{self, Shown};

pub(crate) fn peeks(request: &Request) -> bool {
    request.is_from_console && wire::only_peeks(request)
}

/// A page of all messages, hidden ones too, in the order in which they come up. Each has the receipt that deletes it.
pub(crate) async fn list_messages(call: &Call) -> Result<Response> {
    const PAGE: usize = 100;
    let from = call.request.number("marker", 0..=i64::MAX)?.unwrap_or(0);
    let queue = call.store().read(async |tx| Queue::get(&call.account, &tx, &call.resource.parent).await).await?;
    let Page::<Message> { mut records, next, .. } =
        listing::records(call.store(), queue.message(from, &[])..queue.messages().end, PAGE).await?;
    records.retain(|message| !message.has_expired(call.account.now()));
    Ok(Response::ok().xml(wire::list(&records, Shown::Taken)).optional("x-smalt-marker", next.map(|next| next.visible)))
}
