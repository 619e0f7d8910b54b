//! The names that the one binary answers to.

use std::path::Path;

/// Which program was started.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Program {
    #[default]
    Smalt,
    Azurite,
    /// `azurite-blob` and its like, with the name of the one service.
    AzuriteOnly(&'static str),
}

impl Program {
    pub(crate) fn started_as(path: &Path) -> Self {
        match path.file_stem().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("azurite") => Self::Azurite,
            Some("azurite-blob") => Self::AzuriteOnly("Blob"),
            Some("azurite-queue") => Self::AzuriteOnly("Queue"),
            Some("azurite-table") => Self::AzuriteOnly("Table"),
            _ => Self::Smalt,
        }
    }

    pub(crate) fn serves(self, service: &str) -> bool {
        !matches!(self, Self::AzuriteOnly(only) if only != service)
    }

    pub(crate) fn default_location(self) -> &'static Path {
        Path::new(if self == Self::Smalt { "smalt-data" } else { "." })
    }

    /// The `Server` header. Fixtures that wait for Azurite look for its name there.
    pub(crate) fn server_name(self, service: &str) -> String {
        let own = format!("Smalt-{service}/{}", env!("CARGO_PKG_VERSION"));
        if self == Self::Smalt { own } else { format!("Azurite-{service}/3.37.0 {own}") }
    }
}
