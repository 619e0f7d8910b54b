//! Leases: the stored record, and one state machine for every kind of resource that can be leased.

use std::time::Duration;

use prost::Message;
use smalt_protocol::{Code, Error, Result, Version};
use smalt_store::Time;
use uuid::Uuid;

#[derive(Clone, PartialEq, Message)]
pub struct Lease {
    #[prost(bytes = "vec", tag = "1")]
    id: Vec<u8>,
    /// `None` if it is infinite.
    #[prost(uint32, optional, tag = "2")]
    seconds: Option<u32>,
    #[prost(sfixed64, tag = "3")]
    renewed: i64,
    /// When a break takes effect.
    #[prost(sfixed64, optional, tag = "4")]
    breaks: Option<i64>,
    /// Released by a protocol version before [`Version::LEASE_DURATIONS`]. Those versions can still renew or break a
    /// released lease, so it is kept; for every other purpose the resource has no lease.
    #[prost(bool, tag = "5")]
    is_released: bool,
}

impl Lease {
    pub fn infinite(id: Uuid) -> Self {
        Self { id: id.as_bytes().to_vec(), ..Self::default() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Available,
    Leased,
    Breaking,
    Broken,
    Expired,
}

/// A resource's lease, or its having none, at one time.
#[derive(Clone, Copy)]
pub struct LeaseStatus<'a> {
    lease: Option<&'a Lease>,
    state: State,
}

/// The error codes for a wrong lease id, which name the kind of resource.
pub struct LeaseErrors {
    pub not_present: Code,
    pub mismatch: Code,
}

impl Lease {
    fn expires(&self) -> Option<Time> {
        self.seconds.map(|seconds| Time(self.renewed) + Duration::from_secs(seconds.into()))
    }
}

impl<'a> LeaseStatus<'a> {
    pub fn of(lease: &'a Option<Lease>, now: Time) -> Self {
        let lease = lease.as_ref().filter(|lease| !lease.is_released);
        let state = match lease {
            None => State::Available,
            Some(Lease { breaks: Some(breaks), .. }) if now.0 < *breaks => State::Breaking,
            Some(Lease { breaks: Some(_), .. }) => State::Broken,
            Some(lease) if lease.expires().is_some_and(|expires| expires <= now) => State::Expired,
            Some(_) => State::Leased,
        };
        Self { lease, state }
    }

    pub fn is_locked(self) -> bool {
        matches!(self.state, State::Leased | State::Breaking)
    }

    pub fn is_finite(self) -> bool {
        self.is_locked() && self.lease.is_some_and(|lease| lease.seconds.is_some())
    }

    /// Whether it lasts until someone releases or breaks it.
    pub fn is_endless(self) -> bool {
        self.state == State::Leased && !self.is_finite()
    }

    fn has_id(self, id: Uuid) -> bool {
        self.lease.is_some_and(|lease| lease.id == id.as_bytes())
    }

    /// Checks the id that an operation was sent with. One that is `exclusive` needs it while the lease lasts.
    pub fn admit(self, sent: Option<Uuid>, exclusive: bool, errors: &LeaseErrors) -> Result<()> {
        let Some(sent) = sent else { return Code::LeaseIdMissing.unless(!(exclusive && self.is_locked())) };
        match (self.is_locked(), self.has_id(sent)) {
            (true, matches) => errors.mismatch.unless(matches),
            (false, true) => Err(Code::LeaseLost.into()),
            (false, false) => Err(errors.not_present.into()),
        }
    }

    /// Its status, state and duration, in the protocol's words.
    pub fn words(self) -> (&'static str, &'static str, Option<&'static str>) {
        match self.state {
            State::Available => ("unlocked", "available", None),
            State::Leased => ("locked", "leased", Some(if self.is_finite() { "fixed" } else { "infinite" })),
            State::Breaking => ("locked", "breaking", None),
            State::Broken => ("unlocked", "broken", None),
            State::Expired => ("unlocked", "expired", None),
        }
    }
}

/// The values of `x-ms-lease-action`. `seconds` is `None` for an infinite lease.
#[derive(Clone, Copy)]
pub enum LeaseAction {
    Acquire { id: Uuid, seconds: Option<u32> },
    Renew(Uuid),
    Change { from: Uuid, to: Uuid },
    Release(Uuid),
    Break { period: Option<u32> },
}

/// What the reply to a [`LeaseAction`] reports.
pub enum LeaseOutcome {
    Acquired(Uuid),
    /// Renewed or changed.
    Kept(Uuid),
    Released,
    BreaksIn(Duration),
}

impl LeaseAction {
    /// The lease that this action leaves in place of `held`.
    pub fn apply(self, held: &Option<Lease>, version: Version, now: Time) -> Result<(Option<Lease>, LeaseOutcome)> {
        use State::{Available, Breaking, Broken, Expired, Leased};
        let is_early = !version.since(Version::LEASE_DURATIONS);
        let takes_back = is_early && matches!(self, Self::Renew(_) | Self::Break { .. });
        let held = held.clone().map(|held| Lease { is_released: held.is_released && !takes_back, ..held });
        let status = LeaseStatus::of(&held, now);
        let held = held.clone().unwrap_or_default();
        let named = |id: Uuid, lease| Some(Lease { id: id.as_bytes().into(), ..lease });
        let refusal = match (self, status.state) {
            (Self::Acquire { id, .. }, Leased | Breaking) if !status.has_id(id) => Code::LeaseAlreadyPresent,
            (Self::Acquire { .. }, Breaking) => Code::LeaseIsBreakingAndCannotBeAcquired,
            (Self::Acquire { id, seconds }, _) => {
                return Ok((
                    named(id, Lease { seconds, renewed: now.0, ..Lease::default() }),
                    LeaseOutcome::Acquired(id),
                ));
            }
            (Self::Renew(id) | Self::Release(id), _) if !status.has_id(id) => Code::LeaseIdMismatchWithLeaseOperation,
            (Self::Renew(_), Breaking | Broken) => Code::LeaseIsBrokenAndCannotBeRenewed,
            (Self::Renew(id), _) => return Ok((Some(Lease { renewed: now.0, ..held }), LeaseOutcome::Kept(id))),
            (Self::Release(_), _) => {
                let released = Lease { is_released: true, seconds: Some(60), renewed: 0, ..held };
                return Ok((is_early.then_some(released), LeaseOutcome::Released));
            }
            (Self::Change { .. }, Available | Broken | Expired) | (Self::Break { .. }, Available) => {
                Code::LeaseNotPresentWithLeaseOperation
            }
            (Self::Change { from, to }, _) if !status.has_id(from) && !status.has_id(to) => {
                Code::LeaseIdMismatchWithLeaseOperation
            }
            (Self::Change { .. }, Breaking) => Code::LeaseIsBreakingAndCannotBeChanged,
            (Self::Change { to, .. }, Leased) => return Ok((named(to, held), LeaseOutcome::Kept(to))),
            (Self::Break { .. }, Breaking | Broken) if is_early => Code::LeaseAlreadyBroken,
            (Self::Break { period }, _) => {
                let asked = period.map(|seconds| now + Duration::from_secs(seconds.into()));
                let breaks = [asked, held.breaks.map(Time), held.expires()].into_iter().flatten().min().unwrap_or(now);
                return Ok((Some(Lease { breaks: Some(breaks.0), ..held }), LeaseOutcome::BreaksIn(breaks.since(now))));
            }
        };
        Err(refusal.into())
    }
}

/// An error of a lease, worded for another kind of resource than a blob. They share most of the codes.
pub fn about(resource: &str, error: &Error) -> Error {
    error.code().saying(error.code().message().replace("the blob", &format!("the {resource}")))
}
