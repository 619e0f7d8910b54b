//! Smalt's benchmarks, for Linux. Each starts servers on fresh folders, checks every answer, and prints Markdown.

mod blob_features;
mod blobs;
mod compare;
mod connection;
mod entities;
mod events;
mod files;
mod fixtures;
mod growth;
mod load;
mod machine;
mod messages;
mod plot;
mod replication;
mod report;
mod request;
mod result;
mod server;
mod sweep;

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::result::Result;

#[derive(Parser)]
#[command(about)]
struct Arguments {
    /// The smalt program
    #[arg(long)]
    smalt: PathBuf,
    #[command(subcommand)]
    benchmark: Benchmark,
}

#[derive(Subcommand)]
enum Benchmark {
    /// Every workload, on Smalt and on Azurite
    Compare {
        /// The azurite program; without it, only Smalt is measured
        #[arg(long)]
        azurite: Option<PathBuf>,
        /// Only the workloads whose names contain this
        #[arg(long, default_value = "")]
        only: String,
        /// Only on disk under SharedKey
        #[arg(long)]
        quick: bool,
    },
    /// The same requests on ten and a hundred times the data
    Growth {
        /// The number of entities at the last of three steps, at least five million; there are a tenth as many blobs and messages
        #[arg(long, default_value_t = 10_000_000, value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(5_000_000..))]
        entities: usize,
        /// Where to write the plot, as SVG
        #[arg(long)]
        plot: Option<PathBuf>,
    },
    /// Put Blob and Get Blob at each size
    Sweep {
        /// Where to write the plot, as SVG
        #[arg(long)]
        plot: Option<PathBuf>,
    },
    /// A follower's bootstrap and lag, and what it costs the primary
    Replication,
    /// A start with fixtures, a reset to them, and a large CSV
    Fixtures,
    /// From a write to its event, and what a subscription costs
    Events,
    /// A large blob, with a customer's key and without
    Keys,
    /// A filter over a large CSV
    Query,
}

fn main() -> Result<()> {
    let Arguments { smalt, benchmark } = Arguments::parse();
    match benchmark {
        Benchmark::Compare { azurite, only, quick } => compare::run(&smalt, azurite.as_deref(), &only, quick),
        Benchmark::Growth { entities, plot } => growth::run(&smalt, entities, plot.as_deref()),
        Benchmark::Sweep { plot } => sweep::run(&smalt, plot.as_deref()),
        Benchmark::Replication => replication::run(&smalt),
        Benchmark::Fixtures => fixtures::run(&smalt),
        Benchmark::Events => events::run(&smalt),
        Benchmark::Keys => blob_features::keys(&smalt),
        Benchmark::Query => blob_features::query(&smalt),
    }
}
