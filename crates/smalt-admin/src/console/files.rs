//! The console's files, which are compiled into the binary.

use smalt_protocol::Response;

const PAGE_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'none'; base-uri 'none'; frame-ancestors 'none'";

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../console/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files! {
    "api.js" "bulk.js" "bytes.js" "format.js" "icon.svg" "main.js" "nav.js" "parts/controls.js" "parts/dialog.js"
    "parts/dom.js" "parts/form.js" "parts/notices.js" "parts/pager.js" "parts/panel.js" "parts/plot.js"
    "parts/table.js" "place.js" "server.js" "service.js" "sign-in.js" "style.css" "views.js" "views/accounts.js"
    "views/blobs/access.js" "views/blobs/blob.js" "views/blobs/changes.js" "views/blobs/containers.js"
    "views/blobs/folder.js" "views/blobs/search.js" "views/checkpoints.js" "views/clock.js" "views/events.js"
    "views/faults.js" "views/files/changes.js" "views/files/directory.js" "views/files/shares.js"
    "views/identities.js" "views/lifecycle.js" "views/overview.js" "views/queues/messages.js"
    "views/queues/queues.js" "views/replication.js" "views/requests.js" "views/shared/folders.js"
    "views/shared/metadata.js" "views/shared/parents.js" "views/shared/preview.js" "views/shared/sas.js"
    "views/shared/uploads.js" "views/tables/editor.js" "views/tables/entities.js" "views/tables/filter.js"
    "views/tables/odata.js" "views/tables/tables.js" "views/tables/transfer.js" "views/tables/values.js" "xml.js"
};

pub(crate) fn file(path: &str) -> Option<Response> {
    let wanted = path.strip_prefix("/console/")?;
    let (name, text) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let content_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        _ => "image/svg+xml",
    };
    Some(Response::ok().body(content_type, *text))
}

/// It holds nothing of the server's, and asks for the token if the browser has none.
pub(crate) fn front_page() -> Response {
    let page = Response::ok().body("text/html; charset=utf-8", include_str!("../../console/index.html"));
    page.header("content-security-policy", PAGE_POLICY)
}
