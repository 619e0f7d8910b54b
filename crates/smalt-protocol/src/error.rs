//! One error type for all services.

use std::borrow::Cow;
use std::fmt::Display;

use http::StatusCode;
use smalt_base::{FailureKind, StorageFailure};

use crate::Code;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone)]
pub struct Error(pub(crate) Box<Parts>);

#[derive(Debug, Clone)]
pub(crate) struct Parts {
    pub(crate) code: Code,
    pub(crate) status: StatusCode,
    /// Azure's wording.
    pub(crate) message: Cow<'static, str>,
    /// What Smalt says beyond it.
    pub(crate) explanations: Vec<String>,
    pub(crate) details: Vec<(&'static str, String)>,
    pub(crate) headers: Vec<(&'static str, String)>,
}

impl From<Code> for Error {
    fn from(code: Code) -> Self {
        let (status, message) = (code.status(), code.message().into());
        Self(Box::new(Parts {
            code,
            status,
            message,
            explanations: Vec::new(),
            details: Vec::new(),
            headers: Vec::new(),
        }))
    }
}

impl<F: StorageFailure> From<F> for Error {
    fn from(failure: F) -> Self {
        match failure.kind() {
            FailureKind::Contended => Code::ServerBusy.into(),
            FailureKind::Unavailable => Code::ServerBusy.because(format_args!("Cause: {failure}.")),
            FailureKind::Unconfirmed => {
                Code::OperationTimedOut.because(format_args!("The write may or may not have happened: {failure}."))
            }
            FailureKind::ReadOnly => Self::failing_over(),
            FailureKind::NoRoom => Self::no_room(),
            FailureKind::MemoryFull => Code::MemoryLimitExceeded.into(),
            FailureKind::Fragmented => Code::OutOfRangeInput.because(format_args!("Use smaller ranges: {failure}.")),
            FailureKind::Internal => Code::InternalError.because(format_args!("Cause: {failure}.")),
        }
    }
}

impl Code {
    /// This error, with a sentence that says more.
    pub fn because(self, reason: impl Display) -> Error {
        Error::from(self).because(reason)
    }

    /// This error with another message: another of Azure's for the code, or one for a refusal that only Smalt has.
    pub fn saying(self, message: impl Into<Cow<'static, str>>) -> Error {
        let mut error = Error::from(self);
        error.0.message = message.into();
        error
    }

    /// This error, as a refusal unless `holds`.
    pub fn unless(self, holds: bool) -> Result<()> {
        if holds { Ok(()) } else { Err(self.into()) }
    }

    pub fn for_header(self, name: &str, value: &str) -> Error {
        Error::from(self).detail("HeaderName", name).detail("HeaderValue", value)
    }

    pub fn for_parameter(self, name: &str, value: &str) -> Error {
        Error::from(self).detail("QueryParameterName", name).detail("QueryParameterValue", value)
    }
}

impl Error {
    pub fn missing_header(name: &str) -> Self {
        Self::from(Code::MissingRequiredHeader).detail("HeaderName", name)
    }

    pub fn missing_parameter(name: &str) -> Self {
        Self::from(Code::MissingRequiredQueryParameter).detail("QueryParameterName", name)
    }

    pub fn invalid_element(name: &str, value: &str) -> Self {
        Self::from(Code::InvalidXmlNodeValue).detail("XmlNodeName", name).detail("XmlNodeValue", value)
    }

    pub fn name_out_of_range() -> Self {
        Code::OutOfRangeInput.saying("The specified resource name length is not within the permissible limits.")
    }

    pub fn too_large(limit: u64) -> Self {
        Self::from(Code::RequestBodyTooLarge).detail("MaxLimit", limit)
    }

    pub fn not_built(what: impl Display) -> Self {
        Code::NotImplemented.saying(format!("{} {what} is not implemented.", Code::NotImplemented.message()))
    }

    pub(crate) fn no_room() -> Self {
        Code::ServerBusy.because("Other requests are using all of --request-memory.")
    }

    pub fn failing_over() -> Self {
        Code::ServerBusy.because("A failover is under way.")
    }

    /// `why` may quote a string to sign. It is logged, so a customer's key in it is left out.
    pub fn unauthenticated(why: impl Display) -> Self {
        let why = why.to_string();
        let lines = why.split('\n').map(|line| match line.to_ascii_lowercase().find("-encryption-key:") {
            Some(at) => format!("{}-encryption-key:(hidden)", &line[..at]),
            None => line.into(),
        });
        Self::from(Code::AuthenticationFailed).detail("AuthenticationErrorDetail", Vec::from_iter(lines).join("\n"))
    }

    pub fn code(&self) -> Code {
        self.0.code
    }

    pub fn status(&self) -> StatusCode {
        self.0.status
    }

    /// Those that its reply must have.
    pub fn headers(&self) -> &[(&'static str, String)] {
        &self.0.headers
    }

    /// The message with its explanations.
    pub fn message(&self) -> String {
        self.0.explanations.iter().fold(self.0.message.to_string(), |message, more| format!("{message} {more}"))
    }

    /// The message with its explanations and details.
    pub fn reason(&self) -> String {
        // The caller gets a bad header back, but one that may hold its key is not for the log.
        let names_key = |(name, value): &(&str, String)| *name == "HeaderName" && value.contains("-encryption-");
        let is_secret = self.0.details.iter().any(names_key);
        let details = self.0.details.iter().filter(|(name, _)| !(is_secret && *name == "HeaderValue"));
        details.fold(self.message(), |reason, (name, value)| format!("{reason} {name}: {value}"))
    }

    #[must_use]
    pub fn because(mut self, reason: impl Display) -> Self {
        self.0.explanations.push(reason.to_string());
        self
    }

    /// Names the item in an error that is the server's own, and so goes to the log.
    #[must_use]
    pub fn concerning(self, path: &str) -> Self {
        if self.code() == Code::InternalError { self.because(format_args!("The request was for {path}")) } else { self }
    }

    /// Names the operation of a batch that failed, where clients look for it.
    #[must_use]
    pub fn at_index(mut self, index: usize) -> Self {
        self.0.message = format!("{index}:{}", self.0.message).into();
        self
    }

    #[must_use]
    pub fn detail(mut self, name: &'static str, value: impl Display) -> Self {
        self.0.details.push((name, value.to_string()));
        self
    }

    #[must_use]
    pub fn header(mut self, name: &'static str, value: impl Display) -> Self {
        self.0.headers.push((name, value.to_string()));
        self
    }

    /// For the few codes that Azure sends with more than one status.
    #[must_use]
    pub fn with_status(mut self, status: StatusCode) -> Self {
        self.0.status = status;
        self
    }
}
