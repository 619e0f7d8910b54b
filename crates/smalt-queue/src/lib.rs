//! Smalt's Queue service, which is not built: it refuses every request, and says why.
//!
//! This crate is a part of `smalt` and promises no stable API.

use smalt_rest::{Code, Envelope, Error, ParentKind, Service, SharedKeyForm};

pub static SERVICE: Service = Service {
    name: "Queue",
    operations: &[],
    resolve: |_, _| Err(refusal()),
    envelope: |_| Envelope::Xml,
    shared_key: SharedKeyForm::Full,
    sas_scope: |_, _, _| Err(refusal()),
    parent: ParentKind {
        not_found: Code::ResourceNotFound,
        already_exists: Code::NotImplemented,
        being_deleted: Code::NotImplemented,
        permissions: "raup",
        release: |_, _, _| Ok(()),
    },
    refused_headers: &[],
    upkeep: None,
};

fn refusal() -> Error {
    Error::not_built("The Queue service")
}
