//! The primary's part: keeping the log, and answering its follower. No write ever waits for any of this.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use smalt_store::ExtentId;
use smalt_store::replication::{Excerpt, PIECE_BYTES, Position, Step};
use tokio::time::{Instant, sleep};

use crate::link::LINK_TIME;
use crate::standing::{Role, Standing};
use crate::valve::Valve;
use crate::wire::{Answer, Card, Order, Piece, Question, Report, Verdict};
use crate::{LONGEST_LAG, Replica, Result, refused};

/// How often the log's head is looked at. What is committed meanwhile travels together.
const TICK: Duration = Duration::from_millis(20);
const TICKS_PER_TRIM: u32 = 10;
/// How long a follower's question waits for there to be news.
const POLL: Duration = Duration::from_millis(500);
/// A follower that is this far behind is answered at once.
const BACKLOG_BYTES: u64 = 1 << 20;
/// A follower that has been silent for this long is out of touch.
const QUIET: Duration = Duration::from_secs(3);

/// What a primary knows of its follower, and forgets when it restarts.
#[derive(Default)]
pub(crate) struct Source {
    pub(crate) valve: Valve,
    pub(crate) follower: Option<(Instant, Card)>,
    /// The offset that the follower will not ask for again, and the content that it was reading there.
    pub(crate) acknowledged: (u64, Bytes),
    /// When writes are let in again, unless the hand-over comes first.
    pub(crate) drain_ends: Option<Instant>,
}

impl Source {
    pub(crate) fn new(lag: Duration) -> Self {
        Self { valve: Valve::with_lag(lag), ..Self::default() }
    }

    /// For a log that begins.
    pub(crate) fn restart(&mut self) {
        *self = Self::new(self.valve.lag);
    }

    fn heard_within(&self, time: Duration) -> Option<&Card> {
        self.follower.as_ref().filter(|(heard, _)| heard.elapsed() < time).map(|(_, card)| card)
    }

    pub(crate) fn in_touch(&self) -> Option<&Card> {
        self.heard_within(QUIET)
    }
}

impl Replica {
    pub(crate) async fn serve(self: &Arc<Self>, card: &Card, question: Question) -> Result<Answer> {
        let (own, other) = (self.standing(), &card.standing);
        if own.role() != Role::Primary {
            return Err(refused("the other side is not a primary"));
        }
        let history = self.database.log_head().await?.map(|head| head.history);
        let is_in_log = other.position.is_some_and(|position| Some(position.history) == history);
        let answer = match question {
            _ if other.family != 0 && (other.family != own.family || other.epoch > own.epoch) => {
                Verdict::Foreign.into()
            }
            Question::Order(order) => {
                self.obey(order.try_into().map_err(refused)?).await?;
                Answer::default()
            }
            Question::Lag(millis) => {
                self.source.lock().valve.lag = Duration::from_millis(millis).min(LONGEST_LAG);
                Answer::default()
            }
            Question::Begin(()) => self.begin(card).await?,
            _ if !is_in_log => Verdict::Foreign.into(),
            Question::Rows(start) => self.rows(card, &start).await?,
            Question::Changes(in_use) => self.changes(card, in_use).await?,
            Question::Piece(piece) => self.piece(card, piece).await?,
        };
        Ok(Answer { report: self.report().await?, ..answer })
    }

    async fn obey(self: &Arc<Self>, order: Order) -> Result<()> {
        match order {
            Order::Report => {}
            Order::Beat => self.heartbeat.beat().await?,
            Order::Pause | Order::Resume => self.source.lock().valve.set_paused(order == Order::Pause),
            Order::Drain => self.drain().await?,
            Order::Reopen => self.set_draining(false).await?,
            Order::HandOver => self.hand_over().await?,
        }
        Ok(())
    }

    pub(crate) async fn report(&self) -> Result<Report> {
        let (head, _) = self.look().await?;
        let source = self.source.lock();
        let Valve { is_paused, lag, turn, .. } = source.valve;
        let whole = source.follower.as_ref().filter(|(_, card)| card.standing.is_whole());
        Ok(Report {
            head,
            reached: whole.and_then(|(_, card)| card.standing.position).map(|position| position.offset),
            is_paused,
            lag_millis: lag.as_millis() as u64,
            turn,
            is_turning: source.in_touch().is_some_and(|card| card.turn != Some(turn)),
        })
    }

    /// The offset of the log's head, and the offset up to which the lag has passed.
    async fn look(&self) -> Result<(u64, u64)> {
        let head = self.database.log_head().await?.map_or(0, |head| head.offset);
        Ok((head, self.source.lock().valve.age(self.settings.env.clock.monotonic(), head)))
    }

    /// Takes the sender of a card for the one follower, and begins the log if there is none.
    async fn attach(self: &Arc<Self>, card: &Card) -> Result<()> {
        let is_attached = |own: &Standing| own.follower == card.standing.id && own.peer == card.address;
        if !is_attached(&self.standing()) {
            let (change, mut step) = (self.change().await?, Step::default());
            let own = change.standing.clone();
            let has_another = own.follower != card.standing.id && self.source.lock().heard_within(LINK_TIME).is_some();
            if has_another || own.is_read_only() || card.standing.id == 0 {
                return Err(refused("the primary has another follower"));
            }
            if own.follower == 0 {
                self.database.trim_log(u64::MAX, Bytes::new()).await?;
                step = step.log(Some(Position::start(self.random())));
                self.source.lock().restart();
            }
            let family = if own.family == 0 { self.random() } else { own.family };
            self.source.lock().follower = Some((Instant::now(), card.clone()));
            change
                .commit(Standing { family, follower: card.standing.id, peer: card.address.clone(), ..own }, step)
                .await?;
        }
        self.source.lock().follower = Some((Instant::now(), card.clone()));
        Ok(())
    }

    /// Whether nothing may be sent. If so, it first waits a while for news.
    async fn is_held(&self, card: &Card) -> bool {
        let ends = Instant::now() + POLL;
        loop {
            let Valve { is_paused, turn, .. } = self.source.lock().valve;
            if !is_paused || self.standing().is_draining {
                return false;
            } else if card.turn != Some(turn) || Instant::now() >= ends {
                return true;
            }
            sleep(TICK).await;
        }
    }

    async fn begin(self: &Arc<Self>, card: &Card) -> Result<Answer> {
        // Whatever it had is about to be erased.
        self.attach(&Card { standing: card.standing.blank(), last_sync: None, ..card.clone() }).await?;
        if self.is_held(card).await {
            return Ok(Verdict::Paused.into());
        }
        self.heartbeat.beat().await?;
        let position = self.database.log_head().await?;
        self.source.lock().acknowledged.0 = position.map_or(0, |position| position.offset);
        Ok(Answer { position, ..Answer::default() })
    }

    async fn rows(self: &Arc<Self>, card: &Card, start: &[u8]) -> Result<Answer> {
        self.attach(card).await?;
        if self.is_held(card).await {
            return Ok(Verdict::Paused.into());
        }
        let (data, next) = self.database.copy_from(start).await?;
        Ok(Answer { data, next: next.map(|key| Bytes::copy_from_slice(&key)), ..Answer::default() })
    }

    async fn changes(self: &Arc<Self>, card: &Card, in_use: Bytes) -> Result<Answer> {
        let from = card.standing.position.unwrap_or_default();
        let mut excerpt = self.database.read_log(from, 0).await?;
        if let Excerpt::Changes(..) = excerpt {
            self.attach(card).await?;
            self.source.lock().acknowledged = (from.offset, in_use);
            let Some(until) = self.wait_for_changes(card, from.offset).await? else {
                return Ok(Verdict::Paused.into());
            };
            excerpt = self.database.read_log(from, until).await?;
        }
        Ok(match excerpt {
            Excerpt::Changes(data, position) => Answer { data, position: Some(position), ..Answer::default() },
            Excerpt::Trimmed => Verdict::Trimmed.into(),
            Excerpt::Foreign => Verdict::Foreign.into(),
        })
    }

    /// The offset up to which the follower may have the log, or `None` in a pause.
    async fn wait_for_changes(&self, card: &Card, offset: u64) -> Result<Option<u64>> {
        let (ends, mut enough) = (Instant::now() + POLL, BACKLOG_BYTES);
        loop {
            // The head is read first, so it holds no write that was made after a pause was answered.
            let (head, aged) = self.look().await?;
            if self.is_held(card).await {
                return Ok(None);
            }
            // Neither a failover nor the end of a bootstrap waits for the lag.
            let until = if self.standing().is_draining { head } else { aged.max(card.standing.whole_at) };
            let has_news = card.turn != Some(self.source.lock().valve.turn) || until.saturating_sub(offset) >= enough;
            if has_news || !card.standing.is_whole() || Instant::now() >= ends {
                return Ok(Some(until));
            }
            enough = 1;
            sleep(TICK).await;
        }
    }

    async fn piece(self: &Arc<Self>, card: &Card, Piece { extent, start, length }: Piece) -> Result<Answer> {
        self.attach(card).await?;
        let end = start.checked_add(length.into()).filter(|end| end - start <= PIECE_BYTES);
        let (id, end) = extent.try_into().ok().zip(end).ok_or_else(|| refused("no extent has such a piece"))?;
        Ok(Answer {
            data: self.database.extents.read(ExtentId::from_be_bytes(id), start..end).await?,
            ..Answer::default()
        })
    }

    /// Beats, marks time for the lag, and trims the log, for ever.
    pub(crate) async fn tend_log(self: &Arc<Self>) {
        let mut trimmed = (0, Bytes::new());
        for tick in (0..TICKS_PER_TRIM).cycle() {
            sleep(TICK).await;
            let tend = async {
                let standing = self.standing();
                if standing.is_draining {
                    let is_over = self.source.lock().drain_ends.is_none_or(|ends| Instant::now() >= ends);
                    return if is_over { self.set_draining(false).await } else { Ok(()) };
                } else if standing.follower == 0 {
                    return Ok(());
                }
                if self.source.lock().in_touch().is_some() {
                    self.heartbeat.beat().await?;
                }
                let (head, _) = self.look().await?;
                let (acknowledged, in_use) = self.source.lock().acknowledged.clone();
                let due = (acknowledged.max(head.saturating_sub(self.settings.log_bytes)), in_use);
                if tick == 0 && due != trimmed {
                    self.database.trim_log(due.0, due.1.clone()).await?;
                    trimmed = due;
                }
                Ok(())
            };
            match tend.await {
                Ok(()) | Err(crate::Error::Store(smalt_store::Error::ReadOnly)) => {}
                failed => self.note(failed),
            }
        }
    }
}
