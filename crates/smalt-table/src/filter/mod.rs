//! `$filter`: its syntax, its meaning, and the key ranges that it allows.

mod parse;
mod plan;

use std::cmp::Ordering;

use smalt_store::Result;

pub(crate) use self::parse::{not_implemented, quoted};
pub(crate) use self::plan::Plan;
use crate::value::Value;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Filter {
    Constant(bool),
    Compare(String, Operator, Value<'static>),
    Not(Box<Filter>),
    And(Vec<Filter>),
    Or(Vec<Filter>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operator {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Operator {
    fn holds(self, order: Option<Ordering>) -> bool {
        let Some(order) = order else { return self == Self::Ne };
        match self {
            Self::Eq => order.is_eq(),
            Self::Ne => order.is_ne(),
            Self::Lt => order.is_lt(),
            Self::Le => order.is_le(),
            Self::Gt => order.is_gt(),
            Self::Ge => order.is_ge(),
        }
    }

    /// The operator that says the same with its operands exchanged.
    fn mirrored(self) -> Self {
        match self {
            Self::Eq | Self::Ne => self,
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
        }
    }
}

impl Filter {
    /// Every comparison with a missing property is false, `ne` too.
    ///
    /// A scan spends a third of its time on moving values unless all of this, and `property`, is compiled into its loop.
    #[inline(always)]
    pub(crate) fn matches<'a>(&self, property: impl Fn(&str) -> Result<Option<Value<'a>>> + Copy) -> Result<bool> {
        match self {
            Self::Constant(holds) => Ok(*holds),
            Self::Compare(name, operator, constant) => match &property(name)? {
                Some(stored) => Ok(operator.holds(stored.compare(constant))),
                None => Ok(false),
            },
            Self::Not(filter) => any_is(false, std::slice::from_ref(filter), property),
            Self::And(filters) => Ok(!any_is(false, filters, property)?),
            Self::Or(filters) => any_is(true, filters, property),
        }
    }
}

/// The recursion is kept here, so that a single comparison compiles into the scan's own loop.
#[inline(never)]
fn any_is<'a>(
    wanted: bool,
    filters: &[Filter],
    property: impl Fn(&str) -> Result<Option<Value<'a>>> + Copy,
) -> Result<bool> {
    for filter in filters {
        if filter.matches(property)? == wanted {
            return Ok(true);
        }
    }
    Ok(false)
}
