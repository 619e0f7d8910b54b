//! A statement that has been parsed.

use std::cmp::Ordering;

use jiff::Unit;

use crate::value::{Type, Value};

pub(crate) struct Statement {
    pub(crate) selection: Selection,
    pub(crate) table: Name,
    /// What follows the table's name.
    pub(crate) path: Vec<Step>,
    pub(crate) filter: Option<Expression>,
    pub(crate) limit: u64,
    /// Each different one that the statement names.
    pub(crate) columns: Vec<Column>,
    pub(crate) asks_for_missing: bool,
}

pub(crate) enum Selection {
    All,
    Items(Vec<Item>),
    /// `COUNT(*)` counts a constant.
    Aggregate(Aggregate, Item),
    /// `sys.split`, with the bytes that a batch is to have.
    Split(u64),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Aggregate {
    Count,
    Sum,
    Avg,
    Min,
    Max,
}

pub(crate) struct Item {
    pub(crate) expression: Expression,
    pub(crate) alias: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Name {
    pub(crate) text: String,
    /// If so, its case counts.
    pub(crate) is_quoted: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Field(Name),
    Index(usize),
    /// `[*]`
    Each,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Column {
    pub(crate) name: Name,
    pub(crate) path: Vec<Step>,
}

pub(crate) type Comparison = fn(Ordering) -> bool;

/// A chain of operators is one node, so that only what is nested makes the tree deep.
pub(crate) enum Expression {
    Constant(Value<'static>),
    /// A number, with its text.
    Number(Value<'static>, String),
    /// By its place in [`Statement::columns`].
    Column(usize),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
    Compare(Box<[Self; 2]>, Comparison),
    /// The value, and its bounds.
    Between(Box<[Self; 3]>),
    In(Box<Self>, Vec<Self>),
    /// The text and the pattern, and the escape character.
    Like(Box<[Self; 2]>, Option<char>),
    IsMissing(Box<Self>),
    /// Each operator is one of `+-*/%`.
    Arithmetic(Box<Self>, Vec<(u8, Self)>),
    Coalesce(Vec<Self>),
    /// The parser has checked the number of arguments.
    Call(Function, Vec<Self>),
}

#[derive(Clone, Copy)]
pub(crate) enum Function {
    Cast(Type),
    NullIf,
    Length,
    Lower,
    Upper,
    Substring,
    /// Its arguments are the characters and the text.
    Trim {
        start: bool,
        end: bool,
    },
    DateAdd(Unit),
    DateDiff(Unit),
    Extract(Unit),
    OffsetHour,
    OffsetMinute,
    ToString,
    UtcNow,
}

impl Name {
    pub(crate) fn matches(&self, name: &str) -> bool {
        let lower = |text| str::chars(text).flat_map(char::to_lowercase);
        self.text == name || (!self.is_quoted && lower(&self.text).eq(lower(name)))
    }

    /// The place of the name that this is, or else of one that differs only in case.
    pub(crate) fn find<'a>(&self, mut names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
        names.clone().position(|name| name == self.text).or_else(|| names.position(|name| self.matches(name)))
    }

    /// `_1` is the column at 0.
    pub(crate) fn ordinal(&self) -> Option<usize> {
        self.text.strip_prefix('_').filter(|_| !self.is_quoted)?.parse::<usize>().ok()?.checked_sub(1)
    }
}
