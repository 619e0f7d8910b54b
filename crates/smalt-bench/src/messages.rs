//! Requests to one queue.

use std::time::Duration;

use crate::Result;
use crate::connection::Connection;
use crate::load::{self, Timing};
use crate::request::Service::Queue;
use crate::request::{Check, Request, Target};

const TEXT_BYTES: usize = 256;

pub struct Messages {
    target: Target,
    text: String,
}

impl Messages {
    pub fn create(target: Target) -> Result<Self> {
        load::send(target.draft(Queue, "PUT", "bench").expect(201, Check::StatusOnly))?;
        Ok(Self { target, text: load::random_text(TEXT_BYTES, 0) })
    }

    pub fn put(&self) -> Request {
        let body = format!("<QueueMessage><MessageText>{}</MessageText></QueueMessage>", self.text);
        let put = self.target.draft(Queue, "POST", "bench/messages").body("application/xml", body);
        put.expect(201, Check::Counts(vec![("<PopReceipt>".into(), 1)]))
    }

    /// The rate at which messages are got and deleted. They go in rounds of `round`, and are replaced in between.
    pub fn consume(&self, round: usize, connections: usize) -> Result<f64> {
        let rounds = |time: Duration| -> Result<Timing> {
            let mut timing = Timing::default();
            while timing.elapsed < time {
                timing.add(self.take(round, connections)?);
                load::fill(0..round, |_| self.put())?;
            }
            Ok(timing)
        };
        rounds(load::WARM_UP)?;
        Ok(rounds(load::MEASURED)?.per_second())
    }

    /// A delete names a pop receipt, so it alone is signed while the clock runs.
    fn take(&self, count: usize, connections: usize) -> Result<Timing> {
        let check = Check::Counts(vec![(format!(">{}<", self.text), 1), ("<DequeueCount>1<".into(), 1)]);
        let get = self.target.draft(Queue, "GET", "bench/messages").expect(200, check);
        let step = async |connection: &mut Connection, _| {
            connection.exchange(&get).await?;
            let [id, receipt] = ["MessageId", "PopReceipt"].map(|name| connection.element(name).unwrap_or_default());
            let delete = self.target.draft(Queue, "DELETE", &format!("bench/messages/{id}"));
            let delete = delete.query("popreceipt", receipt).expect(204, Check::StatusOnly);
            connection.exchange(&delete).await
        };
        load::drive(get.port, connections, |number, _| number < count, step)
    }
}
