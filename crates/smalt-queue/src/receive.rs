//! Get Messages and Peek Messages: the first visible messages of a queue.

use std::sync::Arc;
use std::time::Duration;

use smalt_protocol::{Error, Response, Result};
use smalt_service::{Call, Strict};
use smalt_store::{Env, Key, Reservation, Step, Time, Transaction, Version, View, Visitor};

use crate::messages::spend;
use crate::record::{Message, Queue};
use crate::wire::{self, Shown};

const DEFAULT_VISIBILITY: Duration = Duration::from_secs(30);

fn wanted(call: &Call) -> Result<usize> {
    Ok(call.request.number("numofmessages", 1..=32)?.unwrap_or(1) as usize)
}

pub(crate) async fn peek(call: &Call) -> Result<Response> {
    let wanted = wanted(call)?;
    spend(call)?;
    let read = async |tx: View| first(call, &tx, wanted, false).await;
    let (_, found) = call.store().read(read).await?;
    Ok(Response::ok().xml(wire::list(&found.messages, Shown::Peeked)))
}

pub(crate) async fn get(call: &Call) -> Result<Response> {
    call.request.parameter_with("peekonly", |flag| flag.eq_ignore_ascii_case("false").then_some(()))?;
    let wanted = wanted(call)?;
    spend(call)?;
    let hidden_for = wire::visibility(call, 1)?.unwrap_or(DEFAULT_VISIBILITY);
    let take = async |tx: Transaction| {
        let (queue, mut found) = first(call, &tx, wanted, true).await?;
        if found.messages.is_empty() && found.passed_over {
            // The queue is not empty until the others' commits land. Competing with them waits for that.
            found = first(call, &tx, wanted, false).await?.1;
        }
        let First { mut messages, mut rows, reservation, .. } = found;
        rows.retain(|(key, _)| messages.iter().any(|message| key.ends_with(&message.id)));
        // One that is gone was taken after the scan's snapshot.
        if !rows.is_empty() && !tx.depend_on(rows).await? {
            return Ok::<_, Error>(None);
        }
        for message in &mut messages {
            message.dequeue_count = message.dequeue_count.saturating_add(1);
            queue.hide(&tx, message, call.account.env().stamp() + hidden_for);
        }
        // The reservation lasts until the commit has landed.
        Ok(Some((messages, reservation)))
    };
    loop {
        if let Some((messages, _reservation)) = call.store().transact_uncontended(&take).await? {
            return Ok(Response::ok().xml(wire::list(&messages, Shown::Taken)));
        }
    }
}

async fn first(call: &Call, tx: &View, wanted: usize, reserves: bool) -> Result<(Queue, First)> {
    let (account, strict) = (&call.account, call.account.settings.strict);
    let first = || First {
        messages: Vec::new(),
        rows: Vec::new(),
        wanted: wanted + usize::from(strict.unordered_messages),
        // A stamp, so that it is later than that of every message put so far.
        now: account.env().stamp_after(call.last_sync().unwrap_or_default()),
        env: account.env().clone(),
        reservation: reserves.then(|| call.store().reservation()),
        passed_over: false,
        damage: None,
    };
    let messages = |id| Queue::new(account, id).messages();
    let (parent, found) = account.parent_and_scan(tx, &call.resource.parent, messages, first).await?;
    let queue = Queue::new(account, parent.id);
    match found {
        First { messages, damage: Some(damage), .. } if messages.is_empty() => Err(damage.into()),
        mut found => {
            if strict.unordered_messages {
                disorder(&strict, &mut found.messages);
                found.messages.truncate(wanted);
            }
            Ok((queue, found))
        }
    }
}

/// Lets some messages overtake the one before them. It goes by their texts, which are the same in every run.
fn disorder(strict: &Strict, messages: &mut [Message]) {
    for second in 1..messages.len() {
        let [earlier, later] = [second - 1, second].map(|index| messages[index].text.as_bytes());
        if earlier != later && strict.dice(&[b"messages", earlier, later]).one_in(3) {
            messages.swap(second - 1, second);
        }
    }
}

/// Gathers messages that have not expired. With a reservation, it passes over those that other consumers are taking.
struct First {
    messages: Vec<Message>,
    /// The keys of the messages that it has gathered, with their versions.
    rows: Vec<(Key, Version)>,
    wanted: usize,
    now: Time,
    env: Arc<Env>,
    reservation: Option<Reservation>,
    passed_over: bool,
    /// A damaged message does not block those behind it; it is reported once there are none.
    damage: Option<smalt_store::Error>,
}

impl Visitor for First {
    fn visit(&mut self, key: &[u8], value: &[u8]) -> smalt_store::Result<Step> {
        self.visit_version(key, value, 0)
    }

    fn visit_version(&mut self, key: &[u8], value: &[u8], version: Version) -> smalt_store::Result<Step> {
        let message = Message::at(key, value)?;
        if message.visible > self.now.0 {
            // It may have been put between the last look at the clock and the snapshot.
            self.now = self.env.stamp_after(self.now);
        }
        if message.visible > self.now.0 {
            return Ok(Step::Stop);
        }
        if !message.has_expired(self.now) {
            let is_free = self.reservation.as_mut().is_none_or(|taken| taken.reserve(key));
            self.passed_over |= !is_free;
            self.messages.extend(is_free.then_some(message));
            self.rows.extend(is_free.then(|| (key.into(), version)));
        }
        Ok(if self.messages.len() < self.wanted { Step::Next } else { Step::Stop })
    }

    fn damaged(&mut self, key: &[u8]) -> smalt_store::Result<()> {
        self.damage = Some(smalt_store::Error::damaged_record(key));
        Ok(())
    }
}
