//! The names and addresses that a server goes by, and those that its authority may vouch for.

use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;

use rcgen::{CidrSubnet, GeneralSubtree, NameConstraints};
use smalt_service::hosts::is_under;
use sysinfo::{Networks, System};

use crate::config::Options;

/// The last two are what a Compose file or a CI service most likely calls the server.
const USUAL: [&str; 5] = ["127.0.0.1", "::1", "host.docker.internal", "azurite", "smalt"];

/// The addresses that are nobody's on the internet, each range with the length of its prefix.
const PRIVATE: [(&str, u8); 11] = [
    ("0.0.0.0", 32),
    ("10.0.0.0", 8),
    ("100.64.0.0", 10),
    ("127.0.0.0", 8),
    ("169.254.0.0", 16),
    ("172.16.0.0", 12),
    ("192.168.0.0", 16),
    ("::", 128),
    ("::1", 128),
    ("fc00::", 7),
    ("fe80::", 10),
];

/// All are in lower case.
#[derive(Clone, Default)]
pub(super) struct Names {
    /// Names and addresses that stand for themselves.
    pub(super) exact: BTreeSet<String>,
    /// Each stands for the names under it too.
    pub(super) suffixes: BTreeSet<String>,
}

pub(crate) fn machine_name() -> Option<String> {
    let name = System::host_name()?.trim_end_matches('.').to_ascii_lowercase();
    rustls::pki_types::DnsName::try_from(name.as_str()).is_ok().then_some(name)
}

fn private_ranges() -> impl Iterator<Item = (IpAddr, u8)> {
    PRIVATE.into_iter().map(|(first, length)| (first.parse().expect("it is an address"), length))
}

fn is_private(address: IpAddr) -> bool {
    private_ranges().any(|range| match (address, range) {
        (IpAddr::V4(address), (IpAddr::V4(first), length)) => {
            (address.to_bits() ^ first.to_bits()).leading_zeros() >= length.into()
        }
        (IpAddr::V6(address), (IpAddr::V6(first), length)) => {
            (address.to_bits() ^ first.to_bits()).leading_zeros() >= length.into()
        }
        _ => false,
    })
}

impl Names {
    /// Those that the settings give.
    pub(super) fn given(options: &Options) -> Self {
        let (addresses, suffixes): (Vec<_>, Vec<_>) =
            options.host_names().partition(|name| name.parse::<IpAddr>().is_ok());
        let plain = |name: &str| name.trim_end_matches('.').to_ascii_lowercase();
        Self {
            exact: options.own_hosts().chain(addresses).map(plain).collect(),
            suffixes: suffixes.into_iter().chain(["localhost"]).map(plain).collect(),
        }
    }

    /// These, with the usual ones and the machine's own.
    pub(super) fn with_machine(mut self) -> Self {
        let networks = Networks::new_with_refreshed_list();
        let addresses =
            networks.values().flat_map(|network| network.ip_networks()).map(|network| network.addr.to_string());
        self.exact.extend(USUAL.map(String::from).into_iter().chain(machine_name()).chain(addresses));
        self
    }

    /// Reads what [`fmt::Display`] wrote.
    pub(super) fn parse(text: &str) -> Self {
        let words = || text.split_whitespace();
        Self {
            exact: words().filter(|word| !word.starts_with('*')).map(String::from).collect(),
            suffixes: words().filter_map(|word| word.strip_prefix("*.")).map(String::from).collect(),
        }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &String> {
        self.exact.union(&self.suffixes)
    }

    pub(super) fn is_under_suffix(&self, name: &str) -> bool {
        self.suffixes.iter().any(|suffix| is_under(name, suffix))
    }

    /// Whether an authority that is constrained to these may vouch for a name or an address.
    pub(super) fn allow(&self, name: &str) -> bool {
        self.exact.contains(name) || self.is_under_suffix(name) || name.parse().is_ok_and(is_private)
    }

    pub(super) fn constraints(&self) -> NameConstraints {
        let addresses = self.exact.iter().filter_map(|name| name.parse().ok()).filter(|&address| !is_private(address));
        let ranges = private_ranges()
            .chain(addresses.map(|address: IpAddr| (address, if address.is_ipv4() { 32 } else { 128 })));
        let ranges =
            ranges.map(|(first, length)| GeneralSubtree::IpAddress(CidrSubnet::from_addr_prefix(first, length)));
        let names = || self.all().filter(|name| name.parse::<IpAddr>().is_err());
        // A permitted name permits those under it, and a machine may well be called `dev` or `app`.
        let stands_alone = |name: &&String| {
            !self.is_under_suffix(name) && !names().any(|other| other != *name && is_under(other, name))
        };
        NameConstraints {
            permitted_subtrees: names().cloned().map(GeneralSubtree::DnsName).chain(ranges).collect(),
            excluded_subtrees: names()
                .filter(stands_alone)
                .map(|name| GeneralSubtree::DnsName(format!(".{name}")))
                .collect(),
        }
    }
}

impl fmt::Display for Names {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffixes = self.suffixes.iter().map(|suffix| format!("*.{suffix}"));
        out.write_str(&Vec::from_iter(self.exact.iter().cloned().chain(suffixes)).join(" "))
    }
}
