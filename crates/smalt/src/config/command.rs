//! The subcommands.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};

use super::AdminUrl;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Print a bearer token that a server with the same accounts accepts under --oauth
    Token {
        /// The account that it is for [default: the first]
        #[arg(long, value_name = "NAME")]
        account: Option<String>,
        /// The object id of its user
        #[arg(long, value_name = "ID", default_value = "00000000-0000-0000-0000-000000000001")]
        user: String,
        /// How long it lasts, such as 90s or 12h
        #[arg(long, value_name = "TIME", default_value = "1h", value_parser = smalt_admin::duration)]
        lifetime: Duration,
    },
    /// Copy the data of a stopped Azurite into --location
    ImportAzurite {
        /// Azurite's folder, which is only read
        workspace: PathBuf,
    },
    /// Write a consistent copy of all data to a file, whether or not the server is running
    Backup {
        /// The file to write, which must not exist
        file: PathBuf,
        #[command(flatten)]
        server: Remote,
    },
    /// Bring a backup back into an empty --location
    Restore {
        /// What `smalt backup` wrote
        file: PathBuf,
    },
    /// Check every record, checksum and reference, whether or not the server is running
    Verify {
        #[command(flatten)]
        server: Remote,
    },
    /// Copy all data between --location and the engines of --metadata and --content, with no server running
    Migrate {
        /// Where it goes, which must be empty
        #[arg(long, value_name = "SIDE", ignore_case = true)]
        to: Engines,
    },
    /// See and control the geo-replication of a running server
    Geo {
        #[command(flatten)]
        server: Remote,
        /// Print the admin API's answer as it is
        #[arg(long, global = true)]
        json: bool,
        #[command(subcommand)]
        control: Control,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Engines {
    /// PostgreSQL and S3
    Cluster,
    /// The folder
    Embedded,
}

#[derive(Args)]
pub(crate) struct Remote {
    /// The server's admin API [default: that of the server on --location]
    #[arg(long, global = true, value_name = "URL", env = "SMALT_ADMIN_URL")]
    pub(crate) admin_url: Option<AdminUrl>,
}

#[derive(Subcommand)]
pub(crate) enum Control {
    /// Show each service's role, status and LastSyncTime
    Status,
    /// Let no more writes reach the secondary
    Pause,
    /// End a pause
    Resume,
    /// Keep the secondary this far behind, until the primary restarts
    Lag {
        /// Such as 0s, 500ms or 15m
        time: String,
    },
    /// Wait until the secondary has every write that was acknowledged so far
    Wait {
        /// How long to wait at most [default: the lag and 60s]
        #[arg(long, value_name = "TIME")]
        timeout: Option<String>,
    },
    /// Stop writes, catch up, and swap the roles
    Failover {
        /// Promote the secondary as it is, and lose the writes that have not reached it
        #[arg(long)]
        unplanned: bool,
    },
    /// Make a fenced or diverged copy the secondary again
    Rejoin {
        /// Agree that its data is erased, with the writes that only it has
        #[arg(long)]
        discard_diverged_data: bool,
    },
}
