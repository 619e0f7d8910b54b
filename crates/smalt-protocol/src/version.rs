//! The versions of the protocol, and the changes that each has brought.

use std::fmt;
use std::str::FromStr;

/// A version of the protocol. Any date is one, so that clients newer than Smalt are served.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version([u8; 10]);

impl Version {
    /// What an anonymous request gets if neither it nor the account names a version.
    pub const OLDEST: Self = Self(*b"2009-09-19");

    /// The newest version whose changes Smalt knows.
    pub const NEWEST: Self = Self(*b"2026-10-06");

    /// Before all others, for what every version has.
    pub const ANY: Self = Self(*b"0000-00-00");

    /// Whether this version has a change: it is the one that brought it, or a later one.
    pub fn since(self, change: Self) -> bool {
        self >= change
    }
}

/// Each is the version that brought the change that it is named for.
impl Version {
    pub const OPEN_RANGES: Self = Self(*b"2011-08-18");
    pub const QUOTED_ETAGS: Self = Self(*b"2011-08-18");
    pub const UPDATE_MESSAGE: Self = Self(*b"2011-08-18");
    pub const COPY_STATUS: Self = Self(*b"2012-02-12");
    pub const LEASE_DURATIONS: Self = Self(*b"2012-02-12");
    pub const STORED_POLICIES_FOR_ALL: Self = Self(*b"2012-02-12");
    pub const CONTENT_DISPOSITION: Self = Self(*b"2013-08-15");
    pub const LEASE_CHECK_ON_CREATE: Self = Self(*b"2013-08-15");
    pub const LEASE_KEEPS_ETAG: Self = Self(*b"2013-08-15");
    pub const LISTINGS_WITHOUT_URLS: Self = Self(*b"2013-08-15");
    pub const SAS_RESPONSE_HEADERS: Self = Self(*b"2013-08-15");
    pub const SERVICE_STATS: Self = Self(*b"2013-08-15");
    pub const TABLE_JSON: Self = Self(*b"2013-08-15");
    pub const APPEND_BLOBS: Self = Self(*b"2015-02-21");
    pub const EMPTY_CONTENT_LENGTH: Self = Self(*b"2015-02-21");
    pub const SERVICE_IN_SAS: Self = Self(*b"2015-02-21");
    pub const ACCOUNT_SAS: Self = Self(*b"2015-04-05");
    pub const SERVER_ENCRYPTION: Self = Self(*b"2015-12-11");
    pub const COMBINED_CONDITIONS: Self = Self(*b"2016-05-31");
    pub const EMPTY_HEADERS_SIGNED: Self = Self(*b"2016-05-31");
    pub const INCREMENTAL_COPY: Self = Self(*b"2016-05-31");
    pub const LARGE_BLOCKS: Self = Self(*b"2016-05-31");
    pub const MD5_WITH_RANGES: Self = Self(*b"2016-05-31");
    pub const PUBLIC_ACCESS_SHOWN: Self = Self(*b"2016-05-31");
    pub const PUT_MESSAGE_RECEIPT: Self = Self(*b"2016-05-31");
    pub const ACCESS_TIERS: Self = Self(*b"2017-04-17");
    pub const ERROR_CODES_IN_LOGS: Self = Self(*b"2017-04-17");
    pub const SHARE_SNAPSHOTS: Self = Self(*b"2017-04-17");
    pub const BLOB_SOFT_DELETE: Self = Self(*b"2017-07-29");
    pub const LONG_LIVED_MESSAGES: Self = Self(*b"2017-07-29");
    pub const BEARER_TOKENS: Self = Self(*b"2017-11-09");
    pub const CONTAINER_IMMUTABILITY: Self = Self(*b"2017-11-09");
    pub const CREATION_TIME: Self = Self(*b"2017-11-09");
    pub const ACCOUNT_INFORMATION: Self = Self(*b"2018-03-28");
    pub const BLOCKS_FROM_URL: Self = Self(*b"2018-03-28");
    pub const STATIC_WEBSITES: Self = Self(*b"2018-03-28");
    pub const BLOB_BATCH: Self = Self(*b"2018-11-09");
    pub const FILE_HANDLES: Self = Self(*b"2018-11-09");
    pub const PAGES_AND_APPENDS_FROM_URL: Self = Self(*b"2018-11-09");
    pub const SHARE_USAGE_IN_BYTES: Self = Self(*b"2018-11-09");
    pub const SNAPSHOTS_IN_SAS: Self = Self(*b"2018-11-09");
    pub const USER_DELEGATION: Self = Self(*b"2018-11-09");
    pub const CRC64: Self = Self(*b"2019-02-02");
    pub const CUSTOMER_KEYS: Self = Self(*b"2019-02-02");
    pub const FILE_LEASES: Self = Self(*b"2019-02-02");
    pub const SMB_PROPERTIES: Self = Self(*b"2019-02-02");
    pub const CONTAINER_ENCRYPTION_SCOPES: Self = Self(*b"2019-07-07");
    pub const HIERARCHICAL_NAMESPACE_SHOWN: Self = Self(*b"2019-07-07");
    pub const MD5_ONLY_ON_REQUEST: Self = Self(*b"2019-07-07");
    pub const BEARER_CHALLENGE: Self = Self(*b"2019-12-12");
    pub const BLOB_TAGS: Self = Self(*b"2019-12-12");
    pub const BLOB_VERSIONS: Self = Self(*b"2019-12-12");
    pub const CONTAINER_SOFT_DELETE: Self = Self(*b"2019-12-12");
    pub const HUGE_BLOCKS: Self = Self(*b"2019-12-12");
    pub const OBJECT_REPLICATION: Self = Self(*b"2019-12-12");
    pub const QUERY: Self = Self(*b"2019-12-12");
    pub const REHYDRATE_PRIORITY_SHOWN: Self = Self(*b"2019-12-12");
    pub const SEALED_BLOBS: Self = Self(*b"2019-12-12");
    pub const SHARE_SOFT_DELETE: Self = Self(*b"2019-12-12");
    pub const SHARE_TIERS: Self = Self(*b"2019-12-12");
    pub const SNAPSHOT_TIERS: Self = Self(*b"2019-12-12");
    pub const BLOB_EXPIRY: Self = Self(*b"2020-02-10");
    pub const DELETED_BLOBS_WITHOUT_LEASE: Self = Self(*b"2020-02-10");
    pub const DIRECTORY_SAS: Self = Self(*b"2020-02-10");
    pub const LAST_ACCESS_TIME: Self = Self(*b"2020-02-10");
    pub const PERMANENT_DELETE: Self = Self(*b"2020-02-10");
    pub const SHARE_LEASES: Self = Self(*b"2020-02-10");
    pub const SHARE_PROTOCOLS: Self = Self(*b"2020-02-10");
    pub const CONTAINER_BATCH: Self = Self(*b"2020-04-08");
    pub const CONTAINER_RENAME: Self = Self(*b"2020-04-08");
    pub const LEGAL_HOLDS: Self = Self(*b"2020-04-08");
    pub const PUT_BLOB_FROM_URL: Self = Self(*b"2020-04-08");
    pub const TAGS_IN_SEARCH_RESULTS: Self = Self(*b"2020-04-08");
    pub const BLOB_IMMUTABILITY: Self = Self(*b"2020-06-12");

    pub const REHYDRATE_PRIORITY_CHANGE: Self = Self(*b"2020-06-12");
    pub const FILE_IDS_LISTED: Self = Self(*b"2020-10-02");
    pub const QUERIED_FILES_ENCRYPTED: Self = Self(*b"2020-10-02");
    pub const RESOURCE_TYPE: Self = Self(*b"2020-10-02");
    pub const ENCRYPTION_SCOPE_IN_SAS: Self = Self(*b"2020-12-06");
    pub const TABLE_BEARER_CHALLENGE: Self = Self(*b"2020-12-06");
    pub const PROVISIONED_BANDWIDTH: Self = Self(*b"2021-02-12");
    pub const FILE_RENAME: Self = Self(*b"2021-04-10");
    pub const TAG_SEARCH_IN_CONTAINER: Self = Self(*b"2021-04-10");
    pub const OPTIONAL_SMB_PROPERTIES: Self = Self(*b"2021-06-08");
    pub const SNAPSHOTS_WITH_DELIMITER: Self = Self(*b"2021-06-08");
    pub const COLD_TIER: Self = Self(*b"2021-12-02");
    pub const LARGE_APPENDS: Self = Self(*b"2022-11-02");
    pub const COPY_SOURCE_ERRORS: Self = Self(*b"2024-02-04");
    pub const FILE_LINKS: Self = Self(*b"2025-05-05");
    pub const USER_BOUND_SAS: Self = Self(*b"2025-07-05");
    pub const USER_DELEGATION_FOR_ALL: Self = Self(*b"2025-07-05");
    pub const SMART_TIER: Self = Self(*b"2026-02-06");
    pub const BLOCKS_WITH_CREATE_PERMISSION: Self = Self(*b"2026-04-06");
    pub const REQUEST_BOUND_SAS: Self = Self(*b"2026-04-06");
    pub const CRC64_BESIDE_MD5: Self = Self(*b"2026-10-06");
    pub const TIER_ON_DOWNLOAD: Self = Self(*b"2026-10-06");
}

impl FromStr for Version {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match <[u8; 10]>::try_from(text.as_bytes()) {
            Ok(date @ [_, _, _, _, b'-', _, _, b'-', _, _]) if text.parse::<jiff::civil::Date>().is_ok() => {
                Ok(Self(date))
            }
            _ => Err(()),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(str::from_utf8(&self.0).map_err(|_| fmt::Error)?)
    }
}
