//! Keeps other people's web pages from an account that has the development key.
//!
//! Anyone can sign with that key, so a signature does not show that the user wants a request. What shows it is the
//! page that made the browser send it. `Origin` or `Referer` names that page, but it can withhold both, and so do many
//! local ones. `Sec-Fetch-Site` cannot be withheld, but is sent only over HTTPS and to loopback.

use http::{Method, StatusCode};
use smalt_protocol::{Address, Code, Request, Response, Result};

use crate::hosts::{HostNames, name_in};
use crate::{Account, OperationSpec, cors, hosts};

/// What a request may do, going by who caused it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trust {
    /// It is from a program, a local page, or a site that a CORS rule names.
    Full,
    /// The user opened a URL. It may only read, because that URL can be another site's, which redirects here.
    OpenedByHand,
    /// It is from a page that may be local or not. It may only read, and its reply must be [`confined`].
    UnknownPage,
}

enum Sender<'a> {
    Trusted(Trust),
    /// A page of this origin, which is `null` for one in a sandbox.
    Foreign(&'a str),
    /// A page that withholds its origin, and whether [`confined`] makes it safe to answer.
    Unknown {
        can_confine: bool,
    },
}

impl Trust {
    pub(crate) async fn of(request: &Request, method: &str, account: &Account, names: &HostNames) -> Result<Self> {
        let (origin, can_confine) = match sender(request, names) {
            Sender::Trusted(trust) => return Ok(trust),
            Sender::Foreign(origin) => (Some(origin), false),
            Sender::Unknown { can_confine } => (None, can_confine),
        };
        // Boxed, so that the rare case does not enlarge the future of every request.
        if cors::has_rule_for(&Box::pin(account.cors()).await?, origin.unwrap_or_default(), method) {
            return Ok(Self::Full);
        } else if can_confine {
            return Ok(Self::UnknownPage);
        }
        Err(refusal(&match origin {
            Some(origin) => format!("It comes from a page of {origin}, which no CORS rule allows to {method}."),
            None => "It comes from a page of another site, which sends no Referer to show that it is local.".into(),
        }))
    }

    pub(crate) fn check(self, operation: &OperationSpec) -> Result<()> {
        if self == Self::Full || !operation.writes {
            return Ok(());
        }
        Err(refusal("It would change data, and comes from a browser that does not say which page asked for it."))
    }
}

fn refusal(cause: &str) -> smalt_protocol::Error {
    Code::AuthorizationFailure.because(format_args!(
        "{cause} The account has the published development key, so it serves only local pages and the sites in its \
         CORS rules."
    ))
}

fn sender<'a>(request: &'a Request, names: &HostNames) -> Sender<'a> {
    let (origin, site) = (request.header("origin"), request.header("sec-fetch-site"));
    // A page can sign in a header only under CORS, which always sends its origin.
    if origin.is_none() && site.is_none() && request.has("authorization") {
        return Sender::Trusted(Trust::Full);
    }
    let own = name_in(request.host().unwrap_or_default());
    if let Some((origin, name)) = origin.or_else(|| request.header("referer")).and_then(origin_and_name) {
        let is_local = (name.eq_ignore_ascii_case(own) && !names.is_website(name)) || names.is_local_site(name);
        return if is_local { Sender::Trusted(Trust::Full) } else { Sender::Foreign(origin) };
    }
    match (site, origin) {
        (Some("same-origin"), _) => Sender::Trusted(Trust::Full),
        (Some("same-site"), _)
            if hosts::is_address(own) || (hosts::is_local_name(own) && !names.shares_site_with_websites(own)) =>
        {
            Sender::Trusted(Trust::Full)
        }
        (_, Some(origin)) => Sender::Foreign(origin),
        // What a page has the browser fetch ahead of a click is also of no site, but has a purpose.
        (Some("none"), None) if !request.has("sec-purpose") => Sender::Trusted(Trust::OpenedByHand),
        (Some(_), None) => Sender::Unknown { can_confine: is_media(request) || is_clicked_link(request) },
        // With any other method, a browser sends an origin.
        (None, None) if is_browser(request) && matches!(request.method, Method::GET | Method::HEAD) => {
            Sender::Unknown { can_confine: true }
        }
        (None, None) => Sender::Trusted(Trust::Full),
    }
}

/// Of a URL: its scheme, host and port, and its host alone.
fn origin_and_name(url: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = url.split_once("://")?;
    let authority = rest.split_once('/').map_or(rest, |(authority, _)| authority);
    Some((&url[..scheme.len() + "://".len() + authority.len()], name_in(authority)))
}

/// Every browser's agent mentions Gecko, and a page can change it only under CORS. Tools that merely begin theirs with
/// `Mozilla/`, as PowerShell does, do not.
fn is_browser(request: &Request) -> bool {
    request.header("user-agent").is_some_and(|agent| agent.starts_with("Mozilla/") && agent.contains("Gecko"))
}

fn is_media(request: &Request) -> bool {
    matches!(request.header("sec-fetch-dest"), Some("image" | "audio" | "video"))
}

fn is_clicked_link(request: &Request) -> bool {
    request.header("sec-fetch-dest") == Some("document") && request.has("sec-fetch-user")
}

/// Leaves the decision to the browser, which knows the page: it gives the reply only to one on the server's own site,
/// and shows it as a document only outside frames, with no script and not as the server's origin.
pub(crate) fn confined(response: Response) -> Response {
    response
        .header("cross-origin-resource-policy", "same-site")
        .header("content-security-policy", "sandbox allow-downloads; frame-ancestors 'none'")
}

/// To a browser `localhost` and `127.0.0.1` are two sites, so a page on the first would not get a [`confined`] picture
/// from the second. This sends it to the same picture under `localhost`. The other way round would not help, because
/// Chromium gives a confined reply to no page on an IP address.
pub(crate) fn redirect(request: &Request, address: &Address) -> Option<Response> {
    let authority = request.host()?;
    let name = name_in(authority);
    let is_alias = name == "127.0.0.1" || (hosts::is_under(name, "localhost") && name.contains('.'));
    if !is_alias || !is_media(request) {
        return None;
    }
    let scheme = if request.peer.secure { "https" } else { "http" };
    let port = authority.find(':').map_or("", |colon| &authority[colon..]);
    let query = request.uri.query().map_or(String::new(), |query| format!("?{query}"));
    let location = format!("{scheme}://localhost{port}/{}/{}{query}", address.label(), address.resource(request));
    Some(Response::new(StatusCode::TEMPORARY_REDIRECT).header("location", location))
}
