//! `smalt restore` and `smalt migrate`: both load an archive into empty engines, and no server starts on a part of it.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use futures_util::TryStreamExt;
use indicatif::ProgressBar;
use smalt_admin::data::{self, Databases};
use smalt_cluster::Cluster;
use smalt_store::archive::Frames;
use smalt_store::{Database, Env, sync_folder};
use tempfile::TempDir;
use tokio::io::{AsyncRead, BufReader};
use tokio_util::io::{InspectReader, StreamReader};

use crate::cli::say;
use crate::config::{Engines, Options};
use crate::data::{as_member, join_cluster};
use crate::error::Failure;
use crate::safekeeping::{check, has_data, open_folder, primaries, progress};
use crate::server::SERVICES;

enum Target<'a> {
    /// Databases in a folder of their own, which take their places at the end.
    Folder(Databases, TempDir),
    Cluster(&'a Cluster),
}

impl<'a> Target<'a> {
    async fn begin(options: &Options, cluster: Option<&'a Cluster>) -> Result<Self, Failure> {
        if let Some(cluster) = cluster {
            return Ok(cluster.begin_loading().await.map(|()| Self::Cluster(cluster))?);
        }
        let location = options.location().ok_or("the data needs a folder, so this cannot go with --in-memory")?;
        if SERVICES
            .iter()
            .any(|service| has_data(options, service.name) || has_data(options, &format!("{}-secondary", service.name)))
        {
            return Err(Failure::file(location, "it holds Smalt data; give an empty --location"));
        }
        let draft = std::fs::create_dir_all(location).and_then(|()| TempDir::with_prefix_in("loading-", location));
        let draft = draft.map_err(|error| Failure::file(location, error))?;
        let open =
            |service: &'static smalt_rest::Service| Ok((service, Database::open(&draft.path().join(service.name), 0)?));
        Ok(Self::Folder(SERVICES.into_iter().map(open).collect::<Result<_, Failure>>()?, draft))
    }

    fn databases(&self) -> Databases {
        match self {
            Self::Folder(databases, _) => databases.clone(),
            Self::Cluster(cluster) => cluster.databases(),
        }
    }

    async fn load(&self, archive: Frames<impl AsyncRead + Unpin>, bar: &ProgressBar) -> Result<(), Failure> {
        let place = |name: &str, account: &str| match self {
            Self::Folder(databases, _) => {
                databases.iter().find(|(service, _)| service.name == name).map(|(_, database)| database)
            }
            Self::Cluster(cluster) => cluster.database(name, account),
        };
        archive.load(place).await.map_err(|error| format!("the copy failed: {error}"))?;
        bar.finish_and_clear();
        check(self.databases()).await
    }

    async fn finish(self, options: &Options) -> Result<(), Failure> {
        match self {
            Self::Cluster(cluster) => Ok(cluster.finish_loading().await?),
            Self::Folder(databases, draft) => {
                drop(databases);
                for (service, folder) in
                    SERVICES.iter().filter_map(|service| Some((service, options.folder(service.name)?)))
                {
                    std::fs::rename(draft.path().join(service.name), folder)?;
                }
                Ok(options.location().map_or(Ok(()), sync_folder)?)
            }
        }
    }
}

fn counted(input: impl AsyncRead + Unpin, bar: &ProgressBar) -> impl AsyncRead + Unpin {
    BufReader::new(InspectReader::new(input, |bytes| bar.inc(bytes.len() as u64)))
}

pub(crate) async fn restore(options: &Options, file: &Path) -> Result<(), Failure> {
    let input = tokio::fs::File::open(file).await.map_err(|error| Failure::file(file, error))?;
    let bar = progress("{wide_bar} {bytes}/{total_bytes}, {eta} left", input.metadata().await?.len());
    let archive = Frames::open(counted(input, &bar)).await.map_err(|error| Failure::file(file, error))?;
    let cluster = join_cluster(options, &Env::system()).await?;
    as_member(cluster.as_ref(), async {
        let target = Target::begin(options, cluster.as_ref()).await?;
        eprintln!("Restoring {}", file.display());
        target.load(archive, &bar).await?;
        target.finish(options).await
    })
    .await
}

pub(crate) async fn migrate(options: &Options, to: Engines) -> Result<(), Failure> {
    let cluster = join_cluster(options, &Env::system()).await?.ok_or("a migration needs --metadata and --content")?;
    as_member(Some(&cluster), async {
        let source = match to {
            Engines::Cluster => primaries(open_folder(options)?).await?,
            Engines::Embedded => cluster.check_whole().map(|()| cluster.databases())?,
        };
        let target = Target::begin(options, Some(&cluster).filter(|_| to == Engines::Cluster)).await?;
        eprintln!("Copying {} {}", if to == Engines::Cluster { "to" } else { "from" }, cluster.describe());
        let bar = progress("{spinner} {bytes}, {bytes_per_sec}", 0);
        let chunks = StreamReader::new(data::backup(&source).await?.map_err(io::Error::other));
        target.load(Frames::open(counted(chunks, &bar)).await.map_err(io::Error::other)?, &bar).await?;
        let copied = fingerprints(target.databases()).await?;
        if copied != fingerprints(source).await? {
            return Err("the copy differs from its source; stop every server, and migrate again".into());
        }
        target.finish(options).await?;
        say(vec![format!(
            "All {} records are the same on both sides.",
            copied.values().map(|(count, _)| count).sum::<u64>()
        )]);
        Ok(())
    })
    .await
}

/// Of each service that has any data.
async fn fingerprints(databases: Databases) -> Result<BTreeMap<&'static str, (u64, u64)>, Failure> {
    let mut services = BTreeMap::<_, (u64, u64)>::new();
    for (service, database) in databases {
        let ((count, sum), all) = (database.fingerprint().await?, services.entry(service.name).or_default());
        *all = (all.0 + count, all.1.wrapping_add(sum));
    }
    services.retain(|_, (count, _)| *count > 0);
    Ok(services)
}
