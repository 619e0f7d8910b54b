//! Writing an account into a folder that `load` takes.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;

use futures_util::TryStreamExt;

use crate::folder::RESOURCES;
use crate::object_files::Writer;
use crate::objects::{self, Listed, Object};
use crate::{Client, Error, Progress, Resources, Result, Service, dump_table, messages};

const AT_ONCE: usize = 16;

/// Writes the account's own folder into `root`. It must not be there yet, so nothing in it is a link that leads elsewhere.
pub async fn dump(client: &Client, root: &Path, progress: Progress<'_>) -> Result<()> {
    let account = root.join(&client.account);
    fs::create_dir_all(root).map_err(|error| Error::file(root, error))?;
    fs::create_dir(&account)
        .map_err(|error| Error::file(&account, format_args!("{error}; a dump replaces nothing")))?;
    // A part of a dump would look like a whole one.
    fill(client, &account, progress).await.inspect_err(|_| drop(fs::remove_dir_all(&account)))
}

async fn fill(client: &Client, account: &Path, progress: Progress<'_>) -> Result<()> {
    let mut resources = Resources::default();
    for &service in &client.services {
        resources.cors.extend(client.cors_rules(service).await?);
        if service == Service::Blob {
            resources.static_website = client.website().await?;
        }
        for listed in client.parents(service, "").await? {
            let (resource, folder) = (client.with_access(service, listed).await?, account.join(service.name()));
            fs::create_dir_all(&folder).map_err(|error| Error::file(&folder, error))?;
            let (name, on_item) = (resource.name.as_str(), || progress.add(service, 1));
            let path = folder.join(name);
            if name.starts_with('.') || name.contains(['/', '\\', ':']) {
                return Err(Error::new(format_args!(
                    "the server lists {name:?}, which is no name that {service} takes"
                )));
            }
            let written = match service {
                Service::Blob | Service::File => dump_objects(client, (service, name), &path, on_item).await,
                Service::Table => dump_table(client, name, &path.with_added_extension("csv"), on_item).await.map(drop),
                Service::Queue => {
                    let file = File::create_new(path.with_added_extension("jsonl"))
                        .map_err(|error| Error::file(&path, error))?;
                    messages::dump(client, name, &mut BufWriter::new(file), on_item).await
                }
            };
            written.map_err(|error| error.about(format_args!("{service}:{name}")))?;
            if resource.has_settings() {
                resources.of_mut(service).push(resource);
            }
        }
    }
    if resources.is_empty() {
        return Ok(());
    }
    let (file, text) = (account.join(RESOURCES), serde_json::to_string_pretty(&resources).expect("its keys are text"));
    fs::write(&file, text + "\n").map_err(|error| Error::file(&file, error))
}

async fn dump_objects(
    client: &Client,
    (service, parent): (Service, &str),
    folder: &Path,
    on_item: impl Fn(),
) -> Result<()> {
    let (mut writer, on_item) = (Writer::new(folder.into()), &on_item);
    let download = |listed: Listed| {
        let file = writer.add(&listed).map_err(|error| Error::file(folder, error));
        async move {
            // The listing has a mark in place of metadata that is encrypted. Asking for such a blob gives the server's reason.
            let is_empty = listed.length == Some(0) && !listed.properties.metadata.contains_key("@Encrypted");
            if let Some(mut file) = file?.filter(|_| !is_empty) {
                let object = Object { client, service, parent, name: &listed.name };
                object.download(&mut file).await.map_err(|error| error.about(&listed.name))?;
            }
            if !listed.properties.is_directory() {
                on_item();
            }
            Ok(())
        }
    };
    objects::list(client, (service, parent), "", true).try_for_each_concurrent(AT_ONCE, download).await?;
    writer.finish().map_err(|error| Error::file(folder, error))
}
