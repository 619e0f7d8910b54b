//! The database's clock, which all servers go by, however their own are set.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use smalt_store::{Clock, Result, Time};

pub(crate) struct SharedClock {
    own: Arc<dyn Clock>,
    offset: AtomicI64,
}

impl SharedClock {
    pub(crate) fn new(own: Arc<dyn Clock>) -> Self {
        Self { own, offset: AtomicI64::new(0) }
    }

    /// The database read its clock between the question and the answer, so the offset moves only as far as that
    /// demands. What error remains is less than a round trip, and so less than any write takes.
    pub(crate) async fn follow(&self, reading: impl Future<Output = Result<Time>>) -> Result<()> {
        let (asked, theirs, answered) = (self.own.real(), reading.await?, self.own.real());
        self.offset.fetch_max(theirs.0 - answered.0, Relaxed);
        self.offset.fetch_min(theirs.0 - asked.0, Relaxed);
        Ok(())
    }
}

impl Clock for SharedClock {
    fn monotonic(&self) -> Duration {
        self.own.monotonic()
    }

    fn sleep_until(&self, moment: Duration) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        self.own.sleep_until(moment)
    }

    fn real(&self) -> Time {
        Time(self.own.real().0 + self.offset.load(Relaxed))
    }
}
