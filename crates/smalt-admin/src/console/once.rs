//! Taking each of the console's writes once. A browser sends a request again by itself when a connection that it had kept
//! open breaks before the answer, whether or not the request has had its effect.

use std::collections::VecDeque;

use parking_lot::Mutex;
use smalt_protocol::Request;

use crate::refusal::{Answer, Refusal};

const HEADER: &str = "x-smalt-once";
const REMEMBERED: usize = 1024;

/// The numbers of the newest writes.
#[derive(Default)]
pub struct SeenWrites(Mutex<VecDeque<u64>>);

impl SeenWrites {
    pub(crate) fn refuse_repeat(&self, request: &Request) -> Answer<()> {
        let Some(number) = request.header_as(HEADER)? else { return Ok(()) };
        let mut seen = self.0.lock();
        if seen.contains(&number) {
            return Err(Refusal::conflict(
                "The answer was lost on its way, so this may or may not have happened. Look before you try again.",
            ));
        }
        seen.truncate(REMEMBERED - 1);
        seen.push_front(number);
        Ok(())
    }
}
