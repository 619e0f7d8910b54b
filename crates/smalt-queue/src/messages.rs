//! Putting, updating and deleting one message.

use std::time::Duration;

use prost::Message as _;

use smalt_protocol::{Code, Error, Response, Result, Version, time};
use smalt_service::faults::Quota;
use smalt_service::{Account, Call};
use smalt_store::{Time, Transaction};

use crate::record::{Message, Queue, message_key};
use crate::wire::{self, Receipt, Shown, VISIBILITY, WEEK_SECONDS};

const MESSAGES: Quota = Quota { exceeded: "The queue is over its 2,000 messages a second.", per_second: 2000.0 };

pub(crate) fn spend(call: &Call) -> Result<()> {
    call.spend(&MESSAGES, &[&call.resource.parent], 1)
}

/// How long a new message lives; `None` is for ever.
fn time_to_live(call: &Call) -> Result<Option<Duration>> {
    let seconds = if call.version.since(Version::LONG_LIVED_MESSAGES) {
        let seconds = |text: &str| text.trim().parse::<i32>().ok().filter(|&seconds| seconds > 0 || seconds == -1);
        call.request.parameter_with("messagettl", seconds)?.map(i64::from)
    } else {
        call.request.number("messagettl", 1..=WEEK_SECONDS)?
    };
    Ok(u64::try_from(seconds.unwrap_or(WEEK_SECONDS)).ok().map(Duration::from_secs))
}

fn past_expiry(hidden_for: Duration) -> Error {
    Code::InvalidQueryParameterValue
        .for_parameter(VISIBILITY, &hidden_for.as_secs().to_string())
        .because("A message cannot be hidden until after it expires.")
}

pub(crate) async fn put(call: &Call) -> Result<Response> {
    let (hidden_for, lives_for) = (wire::visibility(call, 0)?.unwrap_or_default(), time_to_live(call)?);
    if lives_for.is_some_and(|lives_for| lives_for <= hidden_for) {
        return Err(past_expiry(hidden_for));
    }
    let text = wire::text(call).await?.ok_or_else(|| Code::InvalidXmlDocument.because("The body is empty."))?;
    spend(call)?;
    let message = Message::new(call.account.env(), text, hidden_for, lives_for);
    let insert = async |tx: Transaction| {
        Queue::get(&call.account, &tx, &call.resource.parent)
            .await
            .map(|queue| queue.insert(&tx, std::slice::from_ref(&message)))
    };
    call.store().transact_uncontended(insert).await?;
    let created = Response::created();
    Ok(if call.version.since(Version::PUT_MESSAGE_RECEIPT) {
        created.xml(wire::list(&[message], Shown::Put))
    } else {
        created
    })
}

/// Puts messages that are visible at once, in one commit.
pub async fn put_all(account: &Account, queue: &str, texts: Vec<String>, lives_for: Option<Duration>) -> Result<()> {
    let new = |text| Message::new(account.env(), text, Duration::ZERO, lives_for);
    let messages = Vec::from_iter(texts.into_iter().map(new));
    let insert =
        async |tx: Transaction| Queue::get(account, &tx, queue).await.map(|queue| queue.insert(&tx, &messages));
    account.store.transact_uncontended(insert).await
}

pub(crate) async fn update(call: &Call) -> Result<Response> {
    let receipt = Receipt::parse(call)?;
    let hidden_for = wire::visibility(call, 0)?.ok_or_else(|| Error::missing_parameter(VISIBILITY))?;
    let text = wire::text(call).await?;
    let visible = change(call, &receipt, |tx, queue, mut message| {
        let until = call.account.env().stamp() + hidden_for;
        if until.0 > message.expires {
            return Err(past_expiry(hidden_for));
        }
        message.text = text.clone().unwrap_or(message.text);
        queue.hide(tx, &mut message, until);
        Ok(message.visible)
    })
    .await?;
    Ok(Response::no_content()
        .header("x-ms-popreceipt", wire::pop_receipt(visible))
        .header("x-ms-time-next-visible", time::http(Time(visible))))
}

pub(crate) async fn delete(call: &Call) -> Result<Response> {
    change(call, &Receipt::parse(call)?, |tx, queue, message| {
        queue.remove(tx, &message);
        Ok(Response::no_content())
    })
    .await
}

/// Applies a rule to the message that is still where a pop receipt says.
async fn change<T>(
    call: &Call,
    receipt: &Receipt,
    rule: impl Fn(&Transaction, Queue, Message) -> Result<T>,
) -> Result<T> {
    spend(call)?;
    let (account, name) = (&call.account, &call.resource.parent);
    let key = |queue| message_key(queue, receipt.visible, receipt.id.as_bytes());
    let work = async |tx: Transaction| {
        let (queue, mut found) = account.parent_with(&tx, name, |queue| vec![key(queue)]).await?;
        let message = found.pop().flatten().map(Message::decode).transpose()?;
        let message = message.filter(|message| !message.has_expired(account.now())).ok_or(Code::MessageNotFound)?;
        rule(&tx, Queue::new(account, queue.id), message)
    };
    call.store().transact_uncontended(work).await
}
