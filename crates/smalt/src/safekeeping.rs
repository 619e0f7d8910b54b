//! `smalt backup`, `smalt restore` and `smalt verify`.

use std::io;
use std::path::Path;

use async_stream::try_stream;
use bytes::Bytes;
use bytesize::ByteSize;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;
use smalt_admin::data::{self, Databases};
use smalt_rest::verify::Finding;
use smalt_store::archive::Frames;
use smalt_store::{Database, Env, OpenError, sync_folder};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio_util::io::{InspectReader, StreamReader};

use crate::admin;
use crate::cli::say;
use crate::config::{AdminUrl, Options};
use crate::data::Data;
use crate::error::Failure;
use crate::server::SERVICES;

fn has_data(options: &Options, service: &str) -> bool {
    options.folder(service).is_some_and(|folder| folder.exists())
}

/// The data in `--location`, unless a running server has it or is what was asked for.
fn at_rest(options: &Options, url: Option<&AdminUrl>) -> Result<Option<Vec<Data>>, Failure> {
    if url.is_some() || (options.location.is_none() && options.admin_port.is_some()) {
        return Ok(None);
    }
    let Some(location) = options.location() else { return Ok(None) };
    let stored = SERVICES.into_iter().filter(|service| has_data(options, service.name));
    match stored.map(|service| Data::open(options, service)).collect::<Result<Vec<_>, _>>() {
        Err(Failure::Store(OpenError::Locked(_))) => Ok(None),
        Ok(data) if data.is_empty() => {
            Err(Failure::file(location, "it holds no Smalt data; give the server's --location or --admin-url"))
        }
        data => data.map(Some),
    }
}

async fn download(
    options: &Options,
    url: Option<&AdminUrl>,
    path: &str,
) -> Result<BoxStream<'static, io::Result<Bytes>>, Failure> {
    let body = admin::open(options, url, "GET", path, json!({})).await?;
    Ok(body.into_data_stream().map_err(|_| io::Error::other("the server broke off; its log says why")).boxed())
}

/// Drawn on a terminal, and nowhere else.
fn progress(template: &str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::new(length).with_style(style).with_finish(indicatif::ProgressFinish::AndClear)
}

pub(crate) async fn backup(options: &Options, url: Option<&AdminUrl>, file: &Path) -> Result<(), Failure> {
    if file.exists() {
        return Err(Failure::file(file, "it exists; a backup replaces nothing"));
    }
    let mut chunks = match at_rest(options, url)? {
        Some(stored) => {
            let mut databases = Databases::new();
            for data in stored {
                databases.push((data.service, data.primary().await?));
            }
            data::backup(&databases).await.map_err(io::Error::other)?.map_err(io::Error::other).boxed()
        }
        None => download(options, url, "/backup").await?,
    };
    let folder = std::path::absolute(file)?.with_file_name("");
    let draft = tempfile::NamedTempFile::new_in(&folder).map_err(|error| Failure::file(file, error.kind()))?;
    eprintln!("Backing up to {}", file.display());
    let (mut output, bar) =
        (tokio::fs::File::from_std(draft.reopen()?), progress("{spinner} {bytes}, {bytes_per_sec}", 0));
    let write = async {
        while let Some(chunk) = chunks.try_next().await? {
            output.write_all(&chunk).await?;
            bar.inc(chunk.len() as u64);
        }
        output.flush().await?;
        output.sync_all().await?;
        Frames::open(BufReader::new(tokio::fs::File::open(draft.path()).await?))
            .await
            .map_err(io::Error::other)?
            .check()
            .await
            .map_err(io::Error::other)?;
        draft.persist_noclobber(file)?;
        sync_folder(&folder)
    };
    write.await.map_err(|error| format!("no backup was made: {error}"))?;
    bar.finish_and_clear();
    say(vec![format!("Wrote {} to {}", ByteSize(bar.position()), file.display())]);
    Ok(())
}

/// The data is loaded and verified in a folder of its own, so that no server ever starts on a part of it.
pub(crate) async fn restore(options: &Options, file: &Path) -> Result<(), Failure> {
    let location = options.location().ok_or("a restore needs a folder, so it cannot go with --in-memory")?;
    if SERVICES
        .iter()
        .any(|service| has_data(options, service.name) || has_data(options, &format!("{}-secondary", service.name)))
    {
        return Err(Failure::file(location, "it holds Smalt data; restore into an empty --location"));
    }
    let input = tokio::fs::File::open(file).await.map_err(|error| Failure::file(file, error))?;
    let bar = progress("{wide_bar} {bytes}/{total_bytes}, {eta} left", input.metadata().await?.len());
    let input = BufReader::new(InspectReader::new(input, |bytes| bar.inc(bytes.len() as u64)));
    let frames = Frames::open(input).await.map_err(|error| Failure::file(file, error))?;
    eprintln!("Restoring {} into {}", file.display(), location.display());
    let draft =
        std::fs::create_dir_all(location).and_then(|()| tempfile::TempDir::with_prefix_in("restoring-", location));
    let draft = draft.map_err(|error| Failure::file(location, error))?;
    let open =
        |service: &'static smalt_rest::Service| Ok((service, Database::open(&draft.path().join(service.name), 0)?));
    let databases = SERVICES.into_iter().map(open).collect::<Result<Databases, Failure>>()?;
    let place =
        |name: &str, _: &str| databases.iter().find(|(service, _)| service.name == name).map(|(_, database)| database);
    frames.load(place).await.map_err(|error| Failure::file(file, error))?;
    bar.finish_and_clear();
    report(data::verify(databases, Env::system()).map(Ok).boxed()).await?;
    for (service, folder) in SERVICES.iter().filter_map(|service| Some((service, options.folder(service.name)?))) {
        std::fs::rename(draft.path().join(service.name), folder)?;
    }
    Ok(sync_folder(location)?)
}

pub(crate) async fn verify(options: &Options, url: Option<&AdminUrl>) -> Result<(), Failure> {
    let Some(stored) = at_rest(options, url)? else {
        let mut lines = StreamReader::new(download(options, url, "/verify").await?).lines();
        let findings = try_stream! {
            while let Some(line) = lines.next_line().await? {
                yield serde_json::from_str(&line)?;
            }
        };
        return report(findings.boxed()).await;
    };
    let all =
        stored.into_iter().flat_map(|data| data.databases.into_iter().map(move |database| (data.service, database)));
    report(data::verify(all.collect(), Env::system()).map(Ok).boxed()).await
}

async fn report(mut findings: BoxStream<'_, io::Result<Finding>>) -> Result<(), Failure> {
    let (bar, mut faults) = (progress("{spinner} {msg}", 0), 0);
    while let Some(finding) = findings.try_next().await? {
        match finding {
            Finding::Fault(fault) => {
                faults += 1;
                bar.suspend(|| say(vec![fault]));
            }
            Finding::Progress { service, records, content_bytes, done } => {
                let line = format!("{service}: checked {records} records and {} of content", ByteSize(content_bytes));
                if done { bar.suspend(|| say(vec![line])) } else { bar.set_message(line) }
            }
        }
    }
    bar.finish_and_clear();
    match faults {
        0 => {
            say(vec!["No fault was found.".into()]);
            Ok(())
        }
        1 => Err("1 fault was found".into()),
        _ => Err(format!("{faults} faults were found").into()),
    }
}
