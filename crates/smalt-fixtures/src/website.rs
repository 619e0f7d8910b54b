//! The settings of the static website: as they are declared, set and read.

use serde::{Deserialize, Serialize};
use smalt_protocol::xml::Xml;

use crate::{Client, Result, Service};

pub(crate) const PROPERTIES: &str = "?restype=service&comp=properties";

/// A website that is enabled.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, such as { index_document = \"index.html\" }")]
pub struct Website {
    #[serde(skip_serializing_if = "Option::is_none")]
    index_document: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error_document_404_path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    default_index_document_path: Option<String>,
}

impl Client {
    /// `None` if it is disabled.
    pub(crate) async fn website(&self) -> Result<Option<Website>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Properties {
            static_website: std::collections::BTreeMap<String, String>,
        }
        let found: Properties = self.request(Service::Blob, "GET", PROPERTIES).xml("StorageServiceProperties").await?;
        let field = |name| found.static_website.get(name).cloned();
        Ok(field("Enabled").filter(|enabled| enabled == "true").map(|_| Website {
            index_document: field("IndexDocument"),
            error_document_404_path: field("ErrorDocument404Path"),
            default_index_document_path: field("DefaultIndexDocumentPath"),
        }))
    }

    pub(crate) async fn set_website(&self, website: &Website) -> Result<()> {
        let document = Xml::document("StorageServiceProperties", &[], |xml| {
            xml.element("StaticWebsite", |xml| {
                xml.text("Enabled", true)
                    .optional("IndexDocument", website.index_document.as_ref())
                    .optional("ErrorDocument404Path", website.error_document_404_path.as_ref())
                    .optional("DefaultIndexDocumentPath", website.default_index_document_path.as_ref());
            });
        });
        let sent = self.request(Service::Blob, "PUT", PROPERTIES).send(document.into_string()).await;
        sent.map(drop).map_err(|error| error.about("static_website"))
    }
}
