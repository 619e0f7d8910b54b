//! The names that the server goes by, and the names of sites that count as local.
//!
//! Whoever owns a public name can point it at this machine, and a browser then takes the server for that owner's site.
//! This is DNS rebinding, and the `Host` header is the only sign of it.

use std::net::IpAddr;

use smalt_protocol::{Code, Request, Result};

/// Nobody can register a public name under these.
const LOCAL_SUFFIXES: [&str; 4] = ["localhost", "local", "internal", "svc"];

/// What the server goes by besides addresses and local names. Each name stands for the names under it too.
#[derive(Default)]
pub struct HostNames {
    /// Those of `--host-name`.
    pub given: Vec<String>,
    /// Those that other settings show to be the server's: where it listens, and what its certificate is for.
    pub implied: Vec<String>,
}

impl HostNames {
    /// Refuses a request to a name that the server does not go by.
    pub fn check(&self, request: &Request) -> Result<()> {
        let name = name_in(request.host().unwrap_or_default());
        if is_address(name) || is_local_name(name) || self.all().any(|own| is_under(name, own)) {
            return Ok(());
        }
        Err(Code::InvalidUri.saying(format!(
            "This server does not go by the name '{name}'. While an account has the published development key, other \
             names are refused, since any web site can point its own at this machine. Start the server with \
             --host-name {name}, or give the account a key of its own."
        )))
    }

    pub(crate) fn is_given(&self, name: &str) -> bool {
        self.given.iter().any(|own| is_under(name_in(name), own))
    }

    /// Whether a name is that of a static website: `ACCOUNT.web.SUFFIX`, where the suffix is `localhost` or a given name.
    pub(crate) fn is_website(&self, name: &str) -> bool {
        let is_own = |suffix: &str| {
            ["localhost"]
                .into_iter()
                .chain(self.given.iter().map(String::as_str))
                .any(|own| own.eq_ignore_ascii_case(suffix))
        };
        split_host(name).is_some_and(|(_, label, suffix)| label.eq_ignore_ascii_case(WEB) && is_own(suffix))
    }

    /// Whether browsers may take a static website's pages to be of the same site as this host. A site is a name's last two
    /// labels, so `web.localhost` is one of its own.
    pub(crate) fn shares_site_with_websites(&self, name: &str) -> bool {
        let site = |own: &str| own.rmatch_indices('.').nth(1).map_or(own, |(dot, _)| &own[dot + 1..]).to_owned();
        let suffixes = ["localhost"].into_iter().chain(self.given.iter().map(String::as_str));
        suffixes.map(|suffix| site(&format!("{WEB}.{suffix}"))).any(|site| is_under(name, &site))
    }

    /// Whether a URL with this host may be passed on to others as the server's. Any client can write any `Host`.
    pub(crate) fn is_own(&self, request: &Request) -> bool {
        let name = name_in(request.host().unwrap_or_default());
        match name.parse::<IpAddr>() {
            Ok(address) => address.is_loopback() || address == request.peer.server.ip().to_canonical(),
            Err(_) => !name.is_empty() && !is_address(name) && self.check(request).is_ok(),
        }
    }

    /// Whether pages from this host are the user's own. The names under one of the server's are not, because a suffix
    /// such as a tunnel's or Azure's is shared with strangers.
    pub(crate) fn is_local_site(&self, name: &str) -> bool {
        match name.parse::<IpAddr>().map(|address| address.to_canonical()) {
            Ok(IpAddr::V4(ip)) => ip.is_loopback() || ip.is_private() || ip.is_link_local() || ip.is_unspecified(),
            Ok(IpAddr::V6(ip)) => ip.is_loopback() || ip.is_unique_local() || ip.is_unicast_link_local(),
            Err(_) if self.is_website(name) => false,
            Err(_) => is_local_name(name) || self.all().any(|own| own.eq_ignore_ascii_case(name)),
        }
    }

    fn all(&self) -> impl Iterator<Item = &String> {
        self.given.iter().chain(&self.implied)
    }
}

/// The labels that stand for services in a host's name.
pub const SERVICE_LABELS: [(&str, &str); 6] =
    [("blob", "Blob"), ("dfs", "Blob"), ("file", "File"), ("queue", "Queue"), ("table", "Table"), (WEB, "Blob")];
/// The label of static websites.
pub const WEB: &str = "web";

/// The parts of `ACCOUNT.SERVICE.SUFFIX`. A zone such as `z13` before `web`, as Azure has it, is passed over.
fn split_host(host: &str) -> Option<(&str, &str, &str)> {
    let (account, rest) = host.split_once('.')?;
    let (label, suffix) = rest.split_once('.')?;
    let is_zone = label.strip_prefix(['z', 'Z']).is_some_and(|number| number.parse::<u8>().is_ok());
    let after_zone = suffix.split_once('.').filter(|(label, _)| is_zone && label.eq_ignore_ascii_case(WEB));
    let (label, suffix) = after_zone.unwrap_or((label, suffix));
    Some((account, label, suffix))
}

/// Of `ACCOUNT.SERVICE.SUFFIX`: what would be the account, and the service's name.
pub fn account_and_service(host: &str) -> Option<(String, &'static str)> {
    let (account, label, _) = split_host(host)?;
    let (_, service) = SERVICE_LABELS.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(label))?;
    Some((account.to_ascii_lowercase().trim_end_matches("-secondary").into(), service))
}

/// The host of `host:port`, without an IPv6 address's brackets or a name's final dot.
pub fn name_in(authority: &str) -> &str {
    let name = match authority.strip_prefix('[') {
        Some(rest) => rest.split_once(']').map_or(rest, |(address, _)| address),
        None => authority.split_once(':').map_or(authority, |(name, _)| name),
    };
    name.strip_suffix('.').unwrap_or(name)
}

/// A browser never looks up a host of digits and dots, so it need not be parsed.
pub fn is_address(name: &str) -> bool {
    name.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.')) || name.contains(':')
}

pub(crate) fn is_local_name(name: &str) -> bool {
    !name.contains('.') || LOCAL_SUFFIXES.iter().any(|suffix| is_under(name, suffix))
}

/// Whether a name is `suffix`, or ends in a dot and `suffix`.
pub fn is_under(name: &str, suffix: &str) -> bool {
    let Some(start) = name.len().checked_sub(suffix.len()) else { return false };
    let (front, end) = name.as_bytes().split_at(start);
    end.eq_ignore_ascii_case(suffix.as_bytes()) && matches!(front.last(), None | Some(b'.'))
}
